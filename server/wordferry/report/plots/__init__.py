"""Draws alignments and attention, with Matplotlib."""
