"""Trains the statistical models. Nothing here needs PyTorch."""
