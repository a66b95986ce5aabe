"""Keeps an XML document's own declarations from the parser.

Given them, Expat expands entities in attribute values and copies default attributes to every
element, so a small document can take gigabytes or minutes. Nothing here needs either.
"""

from dataclasses import dataclass

import regex

_PROLOG = regex.compile(
    r"""\ufeff? (?P<declaration> <\?xml\s .*? \?> )? (?: \s | <!--.*?--> | <\?.*?\?> )*+
        (?P<doctype> <!DOCTYPE (?: [^\[>"']++ | "[^"]*+" | '[^']*+' )*+ (?: \[ (?P<subset>
            (?: [^\]"'<]++ | "[^"]*+" | '[^']*+' | <!--.*?(?:-->|\Z) | <\?.*?(?:\?>|\Z) | ["'<] )*+
        ) )? )?""",
    regex.DOTALL | regex.VERBOSE,
)
_STANDALONE = regex.compile(r"""standalone\s*+=\s*+["']yes["']""")  # it forbids unknown entities
_DEFAULT = regex.compile(
    r"""<!ATTLIST \s++ ([^\s<>]++) [^<>]*? \s (?:its:)?translate \s++ (?: \w++ | \([^()<>]{0,80}\) )
        \s++ (?:\#FIXED\s++)? ["'](\w{1,8})["']""",
    regex.VERBOSE,
)
_NOT_A_BREAK = regex.compile(r"[^\r\n]++")


@dataclass(frozen=True, slots=True)
class Prolog:
    harmless: str  # the start of the document, with spaces over the declarations
    translate_defaults: dict[str, str]  # by element


def read_prolog(document: str) -> Prolog | None:
    """None for a fragment, which has neither an XML declaration nor a doctype."""
    found = _PROLOG.match(document)
    if not found or not (found["declaration"] or found["doctype"]):
        return None
    subset = found["subset"] or ""
    if not subset:
        return Prolog("", {})
    head = _STANDALONE.sub(_blank, document[: found.start("subset")])
    return Prolog(head + _NOT_A_BREAK.sub(_blank, subset), dict(_DEFAULT.findall(subset)))


def _blank(found: regex.Match[str]) -> str:
    return " " * len(found[0])
