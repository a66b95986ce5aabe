"""Graphs made only of ONNX Runtime's own operators: for CUDA, fp32, RNNs and other CPUs."""
