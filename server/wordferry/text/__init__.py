"""Text as people store it."""
