"""Reads the files that users give to a command."""
