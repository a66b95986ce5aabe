"""Translates the columns of data sets: tables on disk, and the batches of other programs."""
