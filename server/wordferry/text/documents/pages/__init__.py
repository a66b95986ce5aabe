"""Keeps what people wrote in the translation of a page of Markdown, HTML or reStructuredText."""
