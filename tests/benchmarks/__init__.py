"""Benchmarks. They take a data folder and are not part of `make test`."""
