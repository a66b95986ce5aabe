"""Stage 1: turns a sentence into what the model reads."""
