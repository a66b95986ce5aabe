"""What site generators add to a Markdown paragraph, as a rule for markdown-it."""

import re

from markdown_it.common.utils import normalizeReference
from markdown_it.rules_inline import StateInline

from wordferry.text.documents.markdown.jsx import scanner_of
from wordferry.text.documents.markdown.templates import BLOCK, CLOSE, MASK, OPEN

_ATTRIBUTES = re.compile(  # of the element before them
    r"""\{ (?: : [^{}\n]{0,500}+ | \s*+ (?: [.\#][\w-] | [\w-]{1,40}+= ) [^{}]{0,500}+
             | \ ++[\w-]{1,40}+\ ++ ) \}""",
    re.VERBOSE,
)
_KEPT = re.compile(
    r"""(?<![\w:]) :[a-z0-9][\w+-]{1,80}+: (?![\w`])     # an emoji or an icon
      | \+\+ [\w"'+-]{1,80}? \+\+                        # keys
      | \[\[ [^\[\]\n]{1,200}+ \]\] | \[ `[^`\n]{1,200}+` \]\[\] | \[ @[\w:-]{1,80}+ \]
      | \\\( (?=[^\n()]{0,300}[=^_{]) [^\n]{1,300}? \\\)  # a formula""",
    re.VERBOSE,
)
_MARKED = re.compile(r"(?<![=^\w])(==|\^\^)(?=[^\s=^])[^\n]{1,300}?(?<=[^\s=^])\1")
# Links that only Python-Markdown reads.
_SPACED_LINK = re.compile(r"\[([^\[\]]{1,200}+)\]\s\[([^\[\]]{1,200}+)\](?![\[(])")
_BEFORE_FOOTNOTE = re.compile(r"\[([^\[\]]{1,200}+)\](?=\[\^)")
_NESTING = {OPEN: 1, CLOSE: -1}


def extension(state: StateInline, silent: bool) -> bool:
    """Gives a token "kept", "attributes", "pair" or "split", or one of HTML."""
    src, at = state.src, state.pos
    scanner, kind, nesting, end = scanner_of(src, state.env, "inline"), "kept", 0, 0
    if mask := MASK.match(src, at):
        end, nesting = mask.end(), _NESTING.get(mask[1], 0)
        kind = "split" if mask[1] == BLOCK else "pair" if nesting else kind
    elif src[at] == "{" and state.env["mdx"]:
        end = scanner.expression(at)
    elif found := _ATTRIBUTES.match(src, at):
        kind, end = "attributes", found.end()
    elif src[at] == "<":
        kind, end = "html_inline", tag.end if (tag := scanner.tag(at)) else 0
    elif at in scanner.closers:
        kind, nesting, end = "pair", -1, scanner.closers[at]
    elif (found := _SPACED_LINK.match(src, at)) and _is_defined(state, found[2], found[1]):
        kind, nesting, end = "pair", 1, at + 1
        scanner.closers[found.end(1)] = found.end()
    elif (found := _BEFORE_FOOTNOTE.match(src, at)) and _is_defined(state, found[1]):
        end = found.end()
    elif found := _MARKED.match(src, at):
        kind, nesting, end = "pair", 1, at + 2
        scanner.closers[found.end() - 2] = found.end()
    elif found := _KEPT.match(src, at):
        end = found.end()
    if not 0 < end <= state.posMax:
        return False
    if not silent:
        token = state.push(kind, src[at], 0)
        token.content, token.meta["nesting"] = src[at:end], nesting
    state.pos = end
    return True


def _is_defined(state: StateInline, label: str, but_not: str = "") -> bool:
    known = state.env.get("references", ())
    return normalizeReference(label) in known and normalizeReference(but_not) not in known
