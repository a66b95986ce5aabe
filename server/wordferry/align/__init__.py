"""Word alignment: chooses the methods for a call, and merges their answers."""
