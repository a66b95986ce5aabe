"""Reads the pairs that people type into plain text as tags: *stress*, [a remark], [a link](url).

A model drops them more often than not, and translates worse with them.
"""

import regex

from wordferry.text.flow import Flow, Role, Setting
from wordferry.text.markup.builder import FlowBuilder
from wordferry.text.protected import blanked, find_protected

# Each has an opening and a closing group. Earlier ones are hidden from later ones.
_PAIRS = [
    regex.compile(pattern, regex.VERBOSE)
    for pattern in (
        r"""(?<![\w\]\\]) (!?\[) (?=\w[^\[\]\n]{0,80}?\p{L}) [^\[\]\n]{2,300}+
            (\] (?:\([^()\s]{1,2000}+\))?) (?!\w)""",
        r"(?<![\w*\\]) (\*\*\*?|~~) (?=[^\s*~]) [^\n]{1,300}? (?<=[^\s*]) (\1) (?![\w*])",
        r"(?<![\w*\\]) ([*_]) (?=[^\s*_]) [^\n*_]{1,300}+ (?<=\S) (\1) (?![\w*])",
    )
]
_FOOTNOTES = regex.compile(r"(?<=[^\s\]])(?:\[\d{1,3}\])++(?![\w(])")
_MAY_MATCH = regex.compile(r"[\[*_~]")


def read_emphasis(document: str) -> list[Flow]:
    tags = _tags(document) if _MAY_MATCH.search(document) else []
    if not tags:
        return [Flow.plain(document)]
    builder, done = FlowBuilder(document), 0
    for start, end, role, name in tags:
        builder.text(done, start)
        builder.mark(start, end, role, name)
        done = end
    builder.text(done, len(document))
    builder.end_flow(Setting.PLAIN)
    return builder.flows


def _tags(document: str) -> list[tuple[int, int, Role, str]]:
    size = len(document)
    probe = blanked(document, 0, size, find_protected(document, 0, size), "X")
    tags = [(*notes.span(), Role.POINT, "") for notes in _FOOTNOTES.finditer(probe)]
    probe = _FOOTNOTES.sub(lambda notes: ")" * len(notes[0]), probe)

    def take(pair: regex.Match[str]) -> str:
        tags.extend([(*pair.span(1), Role.OPEN, pair[1]), (*pair.span(2), Role.CLOSE, pair[1])])
        inside = pair.string[pair.end(1) : pair.start(2)]
        return "(" * len(pair[1]) + inside + ")" * len(pair[2])

    for pattern in _PAIRS:
        probe = pattern.sub(take, probe)
    return sorted(tags, key=lambda tag: tag[0])
