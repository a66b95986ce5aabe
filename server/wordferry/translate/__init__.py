"""Translates a call: its texts, their sentences, and the checks on each."""
