"""Files of keyed entries, whose existing translation is edited and never rebuilt."""
