"""Word alignment: the methods, and what turns their probabilities into links."""
