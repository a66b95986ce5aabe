"""Reads HTML and XML into flows of plain text, and finds the places for their tags."""
