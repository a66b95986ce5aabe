"""Has a language model translate a sentence, and holds its reply to the same checks."""
