"""Stage 2: has the model translate it, with every placeholder."""
