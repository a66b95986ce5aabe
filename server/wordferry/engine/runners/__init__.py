"""Each runner drives one kind of graph and keeps its cache."""
