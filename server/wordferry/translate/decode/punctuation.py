"""Mends the end of a translation, where models add a stop or leave out a quote."""

_QUOTES = '"“”„«»'


def ended_like(source: str, target: str) -> str:
    """A model likes to close a clause as if it were a sentence."""
    if source[-1] in ",;:" and target[-1] not in ",;:，；：、":
        return target.removesuffix(".") + source[-1]
    return (target.removesuffix(".") or target) if source[-1].isalnum() else target


def forgotten_quote(source: str, target: str) -> str:
    """A model tends to stop at the full stop, with the quotation still open."""
    if source[-1] not in _QUOTES:
        return ""
    wanted, written = ([c for c in text if c in _QUOTES] for text in (source, target))
    if len(wanted) % 2 or len(written) != len(wanted) - 1 or target[-1] in _QUOTES:
        return ""
    return {"„": "“", "“": "”", "«": "»", "»": "«"}.get(written[-1], '"')
