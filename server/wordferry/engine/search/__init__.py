"""Greedy and beam search for a whole batch, and a slower one for phrases that it must write."""
