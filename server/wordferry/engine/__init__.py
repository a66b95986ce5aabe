"""Continuous batching of neural models on ONNX Runtime."""
