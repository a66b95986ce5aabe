"""The HTTP front: our own JSON, LibreTranslate's and DeepL's protocols, and the page."""
