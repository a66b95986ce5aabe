"""The gRPC front: the only part of the server that knows the protocol."""
