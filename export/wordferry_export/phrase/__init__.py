"""Trains a phrase-based model, and reads and writes its tables as text."""
