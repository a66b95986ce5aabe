"""Phrase-based translation: the stored tables, the stack decoder and its Backend."""
