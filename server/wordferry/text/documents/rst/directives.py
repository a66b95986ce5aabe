"""Says which parts of a directive are prose."""

import re
from enum import Enum, auto

from wordferry.text.documents.tabs import is_name


class Part(Enum):
    KEPT = auto()
    PROSE = auto()
    TITLE = auto()
    VERSION = auto()  # a number, and then prose


_TABS = "tab tab-item group-tab"
_KNOWN = {
    name: parts
    for names, parts in (
        (
            "attention caution danger error hint important note tip warning seealso todo epigraph "
            "highlights pull-quote compound centered header footer impl-detail",
            (Part.PROSE, Part.PROSE),
        ),
        (
            f"admonition topic sidebar rubric table list-table contents dropdown card {_TABS} "
            "grid-item-card",
            (Part.TITLE, Part.PROSE),
        ),
        ("csv-table code-tab", (Part.KEPT, Part.KEPT)),
        (
            "versionadded versionchanged versionremoved deprecated version-added version-changed "
            "version-removed version-deprecated",
            (Part.VERSION, Part.PROSE),
        ),
        (
            "figure only container class rst-class hlist glossary tabs tab-set grid ifconfig "
            "function method attribute data exception property decorator classmethod staticmethod "
            "module option envvar describe object confval type macro member",
            (Part.KEPT, Part.PROSE),
        ),
        (
            "code code-block sourcecode literalinclude include raw math toctree image doctest "
            "testcode testoutput testsetup testcleanup parsed-literal productionlist index meta "
            "highlight autosummary graphviz graph digraph mermaid uml plot ipython jupyter-execute "
            "prompt replace unicode role click:run click:example",
            (Part.KEPT, Part.KEPT),
        ),
    )
    for name in names.split()
}
_SENTENCE = re.compile(r"[^\W\d_]++,? [^\W\d_]++,? [^\W\d_]++")
_CODE = re.compile(r"[{};=]|\A\s*+(?:[a-z$#>]|//)")


def parts_of(name: str, opening: str) -> tuple[Part, Part]:
    """Of its argument and its content. An unknown one's content is judged by its `opening`."""
    if known := _KNOWN.get(name):
        return known
    describes = name.startswith(("auto", "py:", "c:", "cpp:", "js:", "rst:", "std:", "http:"))
    return Part.KEPT, Part.PROSE if describes or is_prose(opening) else Part.KEPT


def is_prose(text: str) -> bool:
    words = re.sub(r"``[^`]*+``", "it", text[:500])
    return bool(_SENTENCE.search(words)) and not _CODE.search(words)


def is_label(name: str, argument: str) -> bool:
    """Whether a tab is named for a product."""
    return name in _TABS.split() and is_name(argument)
