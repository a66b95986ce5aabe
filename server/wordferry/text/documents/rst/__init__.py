"""reStructuredText, with Sphinx's roles and directives."""
