"""The model families, loaded, and the routes from languages to them."""
