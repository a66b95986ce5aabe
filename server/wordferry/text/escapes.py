r"""Reads what a program's strings write in code: \n, &#39;, E&xit, and the // of a comment.

Each becomes the one character that it stands for, so the model reads plain words. The flow
remembers how the character was written.
"""

import html
import re
from array import array
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass, replace
from operator import attrgetter

import regex

from wordferry.base.threads import checkpoint
from wordferry.text.flow import Flow, Kept
from wordferry.text.lexicon import Lexicon
from wordferry.text.lines import FORCED_BREAK, HARD_BREAK
from wordferry.text.protected import find_protected

_LONGEST_LABEL = 120  # characters of a line with an accelerator
_LABEL_WORDS = 8  # of one whose mark is also that of an identifier

_MAY_MATCH = re.compile(r"[\\&_]|(?:^|\n)[ \t]*+(?://|[#>;%*]|--)")
_ESCAPE = regex.compile(
    r"""\\\\ | \\(?P<quote>['"]) | \\r\\n | \\(?P<control>[nrt])(?P<word>[a-z]*+)
      | \\u(?P<code>[0-9a-fA-F]{4}) | (?P<entity>&(?:[a-zA-Z]{2,10}|\#\w{1,8});)""",
    regex.VERBOSE,
)
_QUOTES = "'’‘\"“”„«»"
_TEX = regex.compile(r"n(?:u|e|eq|ot|abla|ewline|ewpage|oindent)|t(?:au|o|an|heta|imes|ext\w*)")
_KEY = regex.compile(
    r"""(?<![^\s("'-]) (?P<before>\p{L}*+) (?P<sign>[&_]) (?!(?:amp|nbsp|quot|lt|gt)\b)
        (?P<after>\p{L}++) (?=\Z|[\s)"'’-]|[.,:?!…]++(?!\S))""",
    regex.VERBOSE,
)
_LINE = regex.compile(r"[^\r\n]+")
_COMMENT = regex.compile(r"(?m)^[ \t]*+(//[/!]?|#++|>(?: ?>)*+|--|;++|%++|\*)(?:[ \t]++|(?=\r?$))")


@dataclass(frozen=True, slots=True)
class _Edit:
    start: int
    end: int
    character: str  # empty only at the start of a flow
    escape: bool = False  # whether a translation must write this character so too
    key: bool = False  # whether it is an accelerator's letter


def unescaped(flow: Flow, lexicon: Lexicon) -> Flow:
    text = flow.text
    if not _MAY_MATCH.search(text):
        return flow
    found = [*_escapes(text, lexicon), *_keys(text, lexicon)]
    found += [] if flow.wraps else _comment_signs(text)
    kept = list(find_protected(text, 0, len(text))) if found else []
    edits: list[_Edit] = []
    for edit in sorted(found, key=attrgetter("start")):
        apart = not edits or edits[-1].end <= edit.start
        if apart and not flow.inside(edit.start, edit.end) and not _is_kept(edit, text, kept):
            edits.append(edit)
    return _edited(flow, edits) if edits else flow


def _escapes(text: str, lexicon: Lexicon) -> Iterator[_Edit]:
    for found in _ESCAPE.finditer(text):
        checkpoint()
        start = found.start()
        if found["control"]:
            word, whole = found["word"], found[0][1:]
            # DOMAIN\nancy and \textbf{a} have no line break or tab.
            command = _TEX.fullmatch(whole) or text.startswith("{", found.end())
            if not (word and (command or lexicon.prefers(whole, word))):
                yield _Edit(start, start + 2, "\t" if whole[0] == "t" else FORCED_BREAK)
        elif found[0] == r"\r\n":
            yield _Edit(*found.span(), FORCED_BREAK)
        elif found[0] != "\\\\":
            code = found["code"] and chr(int(found["code"], 16))
            meant = found["quote"] or code or html.unescape(found[0])
            if len(meant) == 1 and (meant.isalpha() or meant in _QUOTES):
                yield _Edit(*found.span(), meant, escape=True)


def _keys(text: str, lexicon: Lexicon) -> Iterator[_Edit]:
    """The accelerator of each short line that has one, and no second such sign."""
    for line in _LINE.finditer(text):
        checkpoint()
        label = line[0]
        if len(label) > _LONGEST_LABEL or len(keys := list(_KEY.finditer(label))) != 1:
            continue
        before, sign, after = keys[0].groups()
        if sign != "&":  # _id stands in a sentence, and an accelerator in a label
            ended = label.rstrip().endswith(".") and not label.rstrip().endswith("..")
            if ended or label.count(sign) > 1 or len(label.split()) > _LABEL_WORDS:
                continue
            opening = label.strip(" \t" + sign)[0]
            if opening.islower() or (before and not lexicon.knows((before + after).lower())):
                continue
        two_words = all(len(half) > 2 and lexicon.knows(half.lower()) for half in (before, after))
        if not before or (after.islower() and not two_words):  # not AT&T or rock&roll
            start = line.start() + keys[0].start("sign")
            yield _Edit(start, start + 2, after[0], key=True)


def _comment_signs(text: str) -> Iterator[_Edit]:
    """The sign that opens each line of a comment or a quoted mail joins the break before it."""
    runs: list[list[regex.Match[str]]] = []
    line_end = opened = -2
    for sign in _COMMENT.finditer(text):
        checkpoint()
        if sign.start() != line_end + 1 or sign[1] != runs[-1][0][1]:
            runs.append([])
        runs[-1].append(sign)
        line_end = end if (end := text.find("\n", sign.end())) >= 0 else len(text)
    for run in runs:
        first, since = run[0], max(opened, 0)
        opened = first.start()
        in_block = text.rfind("/*", since, opened) > text.rfind("*/", since, opened)
        if (len(run) == 1 and first[1][0] != "/") or (first[1] == "*" and not in_block):
            continue  # a heading or a list
        yield _Edit(max(first.start() - 1, 0), first.end(), HARD_BREAK * bool(first.start()))
        yield from (_Edit(sign.start() - 1, sign.end(), "\n") for sign in run[1:])
        end = text.find("\n", run[-1].end())
        if end >= 0 and not _COMMENT.match(text, end + 1):
            yield _Edit(end, end + 1, HARD_BREAK)


def _is_kept(edit: _Edit, text: str, kept: list[Kept]) -> bool:
    """Whether it is only a part of something that stays as it is, such as a path."""
    index = bisect_right(kept, edit.start, key=attrgetter("end"))
    if index == len(kept) or kept[index].start >= edit.end:
        return False
    span = kept[index]
    if edit.key:  # Pre_ferences looks like an identifier
        return not _KEY.fullmatch(text[span.start : span.end])
    return span.start < edit.start or span.end > edit.end


def _edited(flow: Flow, edits: list[_Edit]) -> Flow:
    parts, starts, ends = [], array("I"), array("I")
    escapes, keys = {}, {}
    shrunk = [0]  # by the edits so far
    done = 0
    for edit in [*edits, _Edit(len(flow.text), len(flow.text), "")]:
        parts += [flow.text[done : edit.start], edit.character]
        starts.extend(flow.starts[done : edit.start])
        ends.extend(flow.ends[done : edit.start])
        if edit.escape:
            escapes[len(starts)] = flow.text[edit.start : edit.end]
        if edit.key:
            keys[len(starts)] = flow.text[edit.start]
        if edit.character:
            starts.append(flow.starts[edit.start])
            ends.append(flow.ends[edit.end - 1])
        shrunk.append(shrunk[-1] + edit.end - edit.start - len(edit.character))
        done = edit.end
    marks = [
        replace(mark, at=mark.at - shrunk[bisect_right(edits, mark.at, key=attrgetter("end"))])
        for mark in flow.marks
    ]
    text = "".join(parts)
    return replace(
        flow, text=text, starts=starts, ends=ends, marks=marks, escapes=escapes, keys=keys
    )
