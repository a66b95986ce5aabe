"""Reads the pairs that people type into plain text as tags: *stress*, [a link](url), <1>this</1>.

A model drops them more often than not, and translates worse with them.
"""

from collections.abc import Iterator

import regex

from wordferry.base.threads import checkpoint
from wordferry.text.flow import Flow, Kept, Role, Setting
from wordferry.text.markup.builder import FlowBuilder
from wordferry.text.protected import blanked, find_protected
from wordferry.text.scanning import scan

_Tag = tuple[int, int, Role, str]  # with the name that pairs it

# Each has an opening and a closing group. Earlier ones are hidden from later ones.
_PAIRS = [
    regex.compile(pattern, regex.VERBOSE)
    for pattern in (
        r"""(?<![\w\]\\]) (!?\[) (?=\w[^\[\]\n]{0,80}?\p{L}) [^\[\]\n]{2,300}+
            (\] (?: \( (?: [^()\s] | \([^()\s]{0,200}\) ){1,2000}+
                       (?: \s+ (?: "[^"\n]{0,300}" | '[^'\n]{0,300}' ) )? \)
                  | \[ [^\[\]\n]{0,100} \] )? ) (?!\w)""",
        r"(?<![\w*\\]) (\*\*\*?|~~|__) (?=[^\s*~_]) [^\n]{1,300}? (?<=[^\s*_]) (\1) (?![\w*])",
        r"(?<![\w*\\]) ([*_]) (?=[^\s*_]) [^\n*_]{1,300}+ (?<=\S) (\1) (?![\w*])",
    )
]
_FOOTNOTES = regex.compile(r"(?<=[^\s\]])(?:\[\d{1,3}\])++(?![\w(])")
# As in <b>this</b> and the <1>numbered tags</1> of a message catalogue.
_TAG = regex.compile(r"(?:<(/?)([a-zA-Z0-9][\w:.-]*+)(?:\s[^<>]*)?(?<!/)>)")
_MAY_MATCH = regex.compile(r"[\[*_~]|</")


def read_emphasis(document: str) -> list[Flow]:
    tags = _tags(document) if _MAY_MATCH.search(document) else []
    if not tags:
        return [Flow.plain(document)]
    builder, done = FlowBuilder(document), 0
    for start, end, role, name in tags:
        checkpoint()
        builder.text(done, start)
        builder.mark(start, end, role, name)
        done = end
    builder.text(done, len(document))
    builder.end_flow(Setting.PLAIN)
    return builder.flows


def _tags(document: str) -> list[_Tag]:
    size = len(document)
    kept = list(find_protected(document, 0, size))
    probe = blanked(document, 0, size, kept, "X")
    tags = [(*notes.span(), Role.POINT, "") for notes in _FOOTNOTES.finditer(probe)]
    probe = _FOOTNOTES.sub(lambda notes: ")" * len(notes[0]), probe)

    for pattern in _PAIRS:
        parts, done = [], 0
        for pair in scan(pattern, probe, 0, size):
            tags += [(*pair.span(1), Role.OPEN, pair[1]), (*pair.span(2), Role.CLOSE, pair[1])]
            inside = probe[pair.end(1) : pair.start(2)]
            parts += [probe[done : pair.start()], "(" * len(pair[1]), inside, ")" * len(pair[2])]
            done = pair.end()
        probe = "".join([*parts, probe[done:]])
    found: list[_Tag] = []
    for tag in sorted([*tags, *_elements(document, kept)], key=lambda tag: tag[0]):
        if not found or found[-1][1] <= tag[0]:  # a link's title may have a tag in it
            found.append(tag)
    return found


def _elements(document: str, kept: list[Kept]) -> Iterator[_Tag]:
    """The tags that enclose words. One that stands alone, or is only spoken of, is a word."""
    opened: dict[str, list[Kept]] = {}
    for span in kept:
        checkpoint()
        if not (tag := _TAG.fullmatch(document, span.start, span.end)):
            continue
        if not tag[1]:
            opened.setdefault(tag[2], []).append(span)
        elif opened.get(tag[2]):
            start = opened[tag[2]].pop()
            if not (document[start.end].isspace() and document[span.start - 1].isspace()):
                yield start.start, start.end, Role.OPEN, tag[2]
                yield span.start, span.end, Role.CLOSE, tag[2]
