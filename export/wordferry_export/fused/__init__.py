"""int8 graphs of a Transformer, made of the operators in `wordferry.engine.kernels`."""
