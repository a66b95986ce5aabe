"""Adds and removes the children of one entry, and leaves the bytes of the others as they are."""

import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from functools import partial

from wordferry.base.threads import checkpoint
from wordferry.text.documents.catalogues.entries import Catalogue, Entry
from wordferry.text.documents.file import Edit

Write = Callable[[str], str]  # a new child, given the space that stands before it

_BLANKS = re.compile(r"[ \t]*+")
_SPACE = re.compile(r"\s*+")


def rearrange(
    target: Catalogue,
    parent: Entry,
    like: Entry,
    removed: Collection[Entry],
    added: Mapping[Entry | None, Sequence[Write]],
) -> Iterator[Edit]:
    """`added` has the children that follow each one that stays, and under None the first."""
    space_after, children = partial(target.space_inside, parent, like), parent.children
    kept = [child for child in children if child not in removed]
    comma = "," * target.has_commas(parent)
    trailing = "," * bool(children and children[-1].comma >= 0)

    def joined(after: Entry | None) -> str:
        last, space = after is (kept[-1] if kept else None), space_after(after)
        between = comma + (space or " " * (not children and bool(comma)))
        return between.join(write(space) for write in added[after]) + (trailing if last else comma)

    def spaced(after: Entry | None) -> str:
        return space_after(after) + joined(after)

    if None in added and not children:
        yield from target.bracketed(parent, partial(spaced, None), space_after(None))
    elif None in added and target.is_spread(parent) and parent.opening >= 0:
        yield (at := _past_comment(target, parent.opening)), at, partial(spaced, None)
    elif None in added:
        first, space = _before_comment(target, parent)
        yield first, first, lambda: joined(None) + (space or space_after(None)) * bool(kept)
    for child in children:
        checkpoint()
        if child in removed:
            yield from _removal(target, child, leading=bool(kept) and child.start < kept[0].start)
            continue
        followed = child in added or child is not kept[-1]
        if comma and followed and child.comma < 0:
            yield child.end, child.end, comma
        elif child.comma >= 0 and not (followed or trailing):
            yield child.comma, child.comma + 1, ""
        if child in added:
            at = _past_comment(target, max(child.end, child.comma + 1))
            yield at, at, partial(spaced, child)


def _removal(target: Catalogue, child: Entry, leading: bool) -> Iterator[Edit]:
    """Its line goes with it, if nothing else is there."""
    text, start, end = target.text, child.start, child.end
    if child.comma >= 0 and text[end : child.comma].strip():
        yield child.comma, child.comma + 1, ""
    else:
        end = max(end, child.comma + 1)
    space, rest = target.space_before(child), _end_of(_BLANKS, text, end)
    if "\n" in space and _ends_line(text, rest):
        yield start - len(space), rest, ""
    elif "\n" in space:
        yield start, rest, ""
    elif leading:
        yield start, _end_of(_SPACE, text, end), ""
    else:
        yield start - len(space), end, ""


def _before_comment(target: Catalogue, parent: Entry) -> tuple[int, str]:
    """Where the first child begins, with a comment on its line, and any line break before that."""
    start = _end_of(_SPACE, target.text, max(parent.opening, 0))
    if parent.opening < 0 or not target.comment.match(target.text, start):
        return parent.children[0].start, ""
    return min(start, parent.children[0].start), target.file.space_before(start)


def _past_comment(target: Catalogue, offset: int) -> int:
    """The end of the line, if no more than a comment is left on it."""
    text = target.text
    end = _end_of(_BLANKS, text, offset)
    if comment := target.comment.match(text, end):
        end = _end_of(_BLANKS, text, comment.end())
    return end if _ends_line(text, end) else offset


def _ends_line(text: str, offset: int) -> bool:
    return text[offset : offset + 1] in "\r\n"


def _end_of(pattern: re.Pattern[str], text: str, offset: int) -> int:
    return found.end() if (found := pattern.match(text, offset)) else offset
