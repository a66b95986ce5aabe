"""Each format reads a document into flows of plain text."""
