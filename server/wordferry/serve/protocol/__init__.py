"""The protocol's messages in and out of the Service, for every front and for the workers."""
