"""Whole files. Each format finds the texts in one, and writes their translations back."""
