"""Stage 3: finds what a translation has broken, and tries again."""
