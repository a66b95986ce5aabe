"""Runs int8 Transformers whose graphs use our own operators."""
