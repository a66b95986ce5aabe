"""Files and whole projects on this machine's disk, translated through a client or the library."""
