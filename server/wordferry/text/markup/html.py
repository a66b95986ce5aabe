"""Reads HTML with a WHATWG tokenizer. No tree is built, so every tag stays as it was written."""

import html
import re
from collections import Counter
from dataclasses import dataclass

from turbohtml import Token, TokenType, tokenize

from wordferry.base.threads import checkpoint
from wordferry.text.flow import Flow, Role, check_depth
from wordferry.text.markup.builder import FlowBuilder
from wordferry.text.markup.rules import NO_RULES, TagRules


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


# Any other element is part of the sentence around it, as it is for a browser.
BLOCKS = _names(
    """address area article aside base blockquote body br button caption center col colgroup
    datalist dd details dialog dir div dl dt fieldset figcaption figure footer form frame frameset
    h1 h2 h3 h4 h5 h6 head header hgroup hr html legend li link listing main menu meta nav noscript
    ol optgroup option p param plaintext pre script search section select source style summary table
    tbody td template tfoot th thead title tr track ul xmp"""
)
UNTOUCHED = _names("code kbd math samp script style svg var")
_RAW = _names("iframe noembed noframes noscript plaintext rp rt textarea xmp")
_ICONS = _names("mat-icon md-icon v-icon q-icon mwc-icon")
_KEPT = re.compile(r"(?<!\S)(?:notranslate|(?:google-)?material-(?:icons|symbols)[\w-]*+)(?!\S)")
_NEVER_EMPTY = BLOCKS | _RAW
_END_OF_TAG = """>"'>"""
_VOID = _names("area base br col embed frame hr img input link meta param source track wbr")
# An end tag may be left out before these: name -> what it ends, and what it does not look past.
_IMPLIED = {
    name: (_names(ended), _names(scope))
    for starts, ended, scope in [
        ("li", "li", "ul ol menu"),
        ("dt dd", "dt dd", "dl"),
        ("td th", "td th", "table"),
        ("tr", "tr td th", "table"),
        ("tbody tfoot", "thead tbody tr td th", "table"),
        ("option", "option", "select datalist"),
        ("optgroup", "optgroup option", "select"),
        ("rt rp", "rt rp", "ruby"),
        ("a", "a", "td th"),
        ("body", "head", ""),
    ]
    for name in starts.split()
}
_ENDS_PARAGRAPH = (
    BLOCKS - _VOID - _names("button datalist noscript optgroup option script select style template")
)


@dataclass(frozen=True, slots=True)
class _Element:
    name: str
    translated: bool
    preformatted: bool = False
    insisted: bool = False  # by translate="yes" on its <pre>


@dataclass(frozen=True, slots=True)
class StartTag:
    name: str
    start: int
    end: int
    translated: bool  # whether its attributes are


def is_kept(name: str, translate: str, classes: str) -> bool:
    """By those two attributes. An icon font draws the words of its element as a picture."""
    return translate.lower() == "no" or name in _ICONS or bool(classes and _KEPT.search(classes))


def read_html(
    document: str, rules: TagRules = NO_RULES, tags: list[StartTag] | None = None
) -> list[Flow]:
    """It adds each start tag to `tags`."""
    return _Reader(document, rules, tags).read()


class _Reader:
    def __init__(self, document: str, rules: TagRules, tags: list[StartTag] | None = None) -> None:
        self._ignored, self._blocks = rules.ignored, (BLOCKS | rules.splitting) - rules.inline
        self._tags = tags
        self._document = document
        self._builder = FlowBuilder(document)
        self._stack = [_Element("", translated=True)]
        self._open: Counter[str] = Counter()
        self._untouched: tuple[int, int] | None = None  # an inline element's depth and start

    def read(self) -> list[Flow]:
        # On one line, a token's column is its offset. The tokenizer drops a tag that is cut off by
        # the end of the text, so an end for any tag is added.
        line = self._document.replace("\r", " ").replace("\n", " ").replace("\0", "\ufffd")
        done = 0
        for token in tokenize(line + _END_OF_TAG, resolve_references=False, capture_source=True):
            checkpoint()
            if token.source and token.col < len(line):
                self._text(done, token.col)
                done = min(token.col + len(token.source), len(line))
                self._token(token, token.col, done)
        self._text(done, len(line))
        self._close(1, len(line))
        self._end_flow()
        return self._builder.flows

    @property
    def _reading(self) -> bool:
        return self._stack[-1].translated and not self._untouched

    def _text(self, start: int, end: int) -> None:
        if self._reading:
            self._builder.text(start, end)

    def _token(self, token: Token, start: int, end: int) -> None:
        if token.type is TokenType.START_TAG:
            self._start_tag(token, start, end)
        elif token.type is TokenType.END_TAG:
            self._end_tag(token.tag or "", start, end)
        elif token.type is TokenType.CHARACTER_REFERENCE:
            if self._reading:
                self._reference(start, end)
        elif not self._untouched:
            self._tag("", start, end, Role.POINT)

    def _reference(self, start: int, end: int) -> None:
        """Without its semicolon, the token also holds the letters after the name: "&copy2020"."""
        written = self._document[start:end]
        if written.endswith(";"):
            self._builder.reference(start, end, html.unescape(written[:64]))
        else:
            self._builder.untouched(start, end)

    def _start_tag(self, token: Token, start: int, end: int) -> None:
        name = token.tag or ""
        foreign = self._open["svg"] or self._open["math"]  # whose <title> or <a> is not HTML's
        if name in _IMPLIED and not foreign:
            self._close_implied(*_IMPLIED[name], start)
        if name in _ENDS_PARAGRAPH and not foreign:
            self._close_implied(frozenset("p"), frozenset(["button"]), start)
        if self._tags is not None:
            self._tags.append(
                StartTag(name, start, end, self._translated(token, "" if name in _RAW else name))
            )
        if name in _VOID or (token.self_closing and (foreign or name not in _NEVER_EMPTY)):
            if self._reading and name not in self._blocks and name != "wbr":
                self._builder.empty(start, end)
            elif not self._untouched:
                self._tag(name, start, end, Role.POINT)
            return
        translated = self._translated(token, name)
        if self._reading and not translated and name not in self._blocks:
            self._untouched = (len(self._stack), start)
        elif not self._untouched:
            self._tag(name, start, end, Role.OPEN)
        parent = self._stack[-1]
        preformatted = parent.preformatted or name in ("pre", "listing")
        asked = (token.attr("translate", "inherit") or "yes").lower() == "yes"
        insisted = preformatted and (parent.insisted or (asked and not parent.preformatted))
        self._stack.append(_Element(name, translated, preformatted, insisted))
        self._open[name] += 1
        check_depth(len(self._stack) - 1, "elements", start)

    def _translated(self, token: Token, name: str) -> bool:
        if any(self._open[outer] for outer in UNTOUCHED) or name in UNTOUCHED or name in _RAW:
            return False
        if name in self._ignored:
            return False
        choice = token.attr("translate", "inherit")
        if is_kept(name, choice or "", token.attr("class") or ""):
            return False
        return (choice or "yes").lower() == "yes" or self._stack[-1].translated

    def _end_tag(self, name: str, start: int, end: int) -> None:
        depth = len(self._stack)
        if self._open[name]:
            depth = next(d for d in reversed(range(depth)) if self._stack[d].name == name)
            self._close(depth + 1, start)
        hidden = self._untouched
        if not hidden:
            self._tag(name, start, end, Role.CLOSE)
        self._close(depth, end)

    def _tag(self, name: str, start: int, end: int, role: Role) -> None:
        if name in self._blocks or not self._reading:
            self._end_flow()
        else:
            self._builder.mark(start, end, role, name)

    def _close_implied(self, ended: frozenset[str], scope: frozenset[str], at: int) -> None:
        if any(self._open[name] for name in ended):
            for depth in reversed(range(len(self._stack))):
                if self._stack[depth].name in scope:
                    return
                if self._stack[depth].name in ended:
                    self._close(depth, at)

    def _close(self, depth: int, at: int) -> None:
        """Ends the elements from this depth on."""
        if self._untouched and self._untouched[0] >= depth:
            own, start = self._untouched
            self._untouched = None
            if (
                self._document[start:at]
                .lower()
                .rstrip("> \t\r\n")
                .endswith(f"</{self._stack[own].name}")
            ):
                self._builder.untouched(start, at)
            else:  # with no end tag, it would swallow whatever it was moved in front of
                self._end_flow()
        while len(self._stack) > depth:
            if self._stack[-1].name in self._blocks and not self._untouched:
                self._end_flow()
            self._open[self._stack.pop().name] -= 1

    def _end_flow(self) -> None:
        element = self._stack[-1]
        doubtful = element.preformatted and not element.insisted
        self._builder.end_flow(wraps=not element.preformatted, prose_only=doubtful)
