"""Beam search for one sentence, with or without phrases that it must write."""
