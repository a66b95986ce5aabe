"""Reads Marian's own files, as Firefox and OPUS-MT publish them. It needs no PyTorch."""
