"""Our own ONNX operators for int8 Transformers, compiled for the CPU that runs them."""
