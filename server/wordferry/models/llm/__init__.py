"""A language model on an OpenAI-compatible server: its prompts, its client and its queue."""
