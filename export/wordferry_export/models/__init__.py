"""The PyTorch definitions of the models that Wordferry serves."""
