"""Mends the end of a clause or a quotation, where models add a stop or leave out a quote."""

from wordferry.text.punctuation import QUOTES, ending, written

_CLOSERS = {"„": "“", "“": "”", "«": "»", "»": "«", "「": "」", "『": "』"}


def ended_as_clause(source: str, target: str, languages: tuple[str, str]) -> str:
    """A model likes to close a clause as if it were a sentence."""
    wanted, found = ending(source, languages[0]), ending(target, languages[1])
    bare = target[: found.start] if found.kind == "." and found.end == len(target) else target
    if wanted.kind in (",", ";", ":") and wanted.end == len(source):
        has_one = found.kind in (",", ";", ":")
        return target if has_one else bare + written(wanted.kind, languages[1])
    return (bare or target) if source[-1].isalnum() else target


def forgotten_quote(source: str, target: str) -> str:
    """A model tends to stop at the full stop, with the quotation still open."""
    if source[-1] not in QUOTES:
        return ""
    wanted, found = ([c for c in text if c in QUOTES] for text in (source, target))
    if len(wanted) % 2 or len(found) != len(wanted) - 1 or target[-1] in QUOTES:
        return ""
    return _CLOSERS.get(found[-1], '"')
