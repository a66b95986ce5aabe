"""Runs models on NVIDIA GPUs. Each GPU has a process of its own, which all workers feed."""
