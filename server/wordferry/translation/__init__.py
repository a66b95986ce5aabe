"""A document's way through a model: its sentences in disguise, and the way back."""
