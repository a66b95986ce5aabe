"""Reads corpora and glossaries: files whose rows pair one language with another."""
