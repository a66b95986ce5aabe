"""Hides Hugo's shortcodes and Liquid's tags, which a site expands before it reads the Markdown.

A mask is as long as its tag, so offsets still hold. It is a brace, and a filler that says its kind.
"""

import re

from wordferry.base.threads import checkpoint

WORD, BLOCK, OPEN, CLOSE = "\ue001", "\ue002", "\ue003", "\ue004"
MASK = re.compile(rf"\{{([{WORD}-{CLOSE}])\1*+")

_INSIDE = r"(?: [^\n{] | \{(?!%|\{[<%]) | \n(?![ \t\r]*+(?:\n|```)) ){0,4000}?"
_TAG = re.compile(
    r"\{\{ [<%] \s*+ (?P<end>/\s*+)? (?P<shortcode>[\w./-]*+)" + _INSIDE + r"[>%]\}\}"
    r"| \{% -? \s*+ (?P<liquid>\w++)" + _INSIDE + r"%\}"
    r"| \{\{ [^`{}\n]{1,500}+ \}\}",
    re.VERBOSE,
)
_CLOSER = re.compile(r"\{\{[<%]\s*+/\s*+([\w./-]++)\s*+[>%]\}\}|\{%-?\s*+end(\w++)\s*+-?%\}")
_HOLDS_CODE = re.compile(
    r"highlight|code[\w-]*+|mermaid|math|katex|chart|plantuml|rawhtml|comment|schema|javascript"
    r"|stylesheet|filetree.*"
)
_NAMES_A_LANGUAGE = re.compile(r"\s(?:codelang|lang|language)=")
_LIQUID_WORDS = ("link", "post_url", "include", "include_relative", "avatar", "t", "cycle")


def masked(text: str) -> str:
    closers: dict[str, list[re.Match[str]]] = {}
    for closer in _CLOSER.finditer(text):
        closers.setdefault(closer[1] or closer[2], []).append(closer)
    for own in closers.values():
        own.reverse()
    parts, done, closing = [], 0, -1
    while tag := _TAG.search(text, done):
        checkpoint()
        (start, end), name = tag.span(), tag["shortcode"] or tag["liquid"] or ""
        later = closers.get(name, [])
        while later and later[-1].start() < end:
            later.pop()
        pairs = later and not (tag["end"] or tag[0][-5:-3].strip().endswith("/"))
        holds_code = _HOLDS_CODE.fullmatch(name) or _NAMES_A_LANGUAGE.search(tag[0])
        if pairs and holds_code and text[start - 1 : start] != "`":
            end = later[-1].end()
            filler = BLOCK if text.find("\n", start, end) >= 0 else WORD
        elif start == closing:
            filler = CLOSE
        elif pairs and tag["shortcode"] and text.find("\n", end, later[-1].start()) < 0:
            filler, closing = OPEN, later[-1].start()
        else:
            controls = tag["liquid"] and name not in _LIQUID_WORDS
            filler = BLOCK if controls or pairs or tag["end"] else WORD
        parts += [text[done:start], "{", filler * (end - start - 1)]
        done = end
    return "".join([*parts, text[done:]])
