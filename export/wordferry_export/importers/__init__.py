"""Reads Hugging Face checkpoints into Wordferry's own model definition."""
