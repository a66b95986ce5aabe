"""Markdown and MDX, with what MkDocs, Docusaurus, Hugo and Jekyll add to them."""
