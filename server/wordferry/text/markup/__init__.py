"""Reads a request's text, HTML or XML into flows of plain text."""
