"""Translation memories: their files, their index, and their matches for a sentence."""
