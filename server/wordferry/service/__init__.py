"""The core that every front calls. It knows no protocol."""
