"""Reads corpora, glossaries and termbases: files whose rows pair one language with another."""
