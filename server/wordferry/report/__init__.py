"""Scores and plots, for the command line and for training."""
