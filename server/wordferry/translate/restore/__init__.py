"""Stage 4: puts placeholders, capitals and tags back, and joins the sentences."""
