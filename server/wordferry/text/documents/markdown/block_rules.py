"""The blocks that site generators add to Markdown, as rules for markdown-it.

A token's `meta` has ranges of the parser's text: a "title" to translate, or "tags" with attributes.
"""

import re
from bisect import bisect_left

from markdown_it.rules_block import StateBlock, html_block

from wordferry.text.documents.markdown.jsx import Scanner, Tag, scanner_of
from wordferry.text.documents.markdown.templates import MASK, WORD

_KINDS = "note|tip|info|warning|danger|caution|important|details|success|secondary|question|hint"
_INDENTING = re.compile(
    r"""(?: !!! | \?\?\?\+? ) \ ? [\w-]++ (?: \ ++[\w-]++ )*+ (?: \ ++"(?P<title>.*)" )? \s*+$
      | === [!+]{0,2} \ ++ "(?P<label>.*)" \s*+$""",
    re.VERBOSE,
)
_DIRECTIVE = re.compile(
    rf"""::++ [\w-]++ \[ (?P<bracketed>.+) \] (?:\{{[^{{}}]*+\}})? \s*+$
       | :::++ \s*+ (?:{_KINDS}) (?: \{{title="(?P<quoted>[^"]++)"\}} | \s++ (?P<title>[^\s{{].*) )
       | ///++ \s*+ (?: tab \s*+ \| \s*+ (?P<label>.+) | [\w-]++ \s*+ \| \s*+ (?P<title2>.+) )
       | \*\[ [^\]]++ \] \ ?: \s*+ (?P<title3>.+)
       | ::: | ::[\w-]++[{{\[] | ///++ (?: \s*+$ | \s*+[\w-]++ \s*+$ ) | ;?-++8<-++ | <<<\s
       | \{{ [*!] .* [*!] \}} \s*+$ | \{{ (?: : | \s*+[.\#] ) [^{{}}]*+ \}} \s*+$
       | (?i: \[\[?toc\]\]? ) \s*+$ | \([\w.:-]++\)= \s*+$""",
    re.VERBOSE,
)
_DEFINITION = re.compile(r":[ \t]++(?=\S)")
_OPTION = re.compile(r"[ \t]++[\w-]++:(?:\s|$)|[ \t]*+:[\w-]++:(?:\s|$)")
_SNIPPETS = re.compile(r"-++8<-++\s*+$")
_MODULE = re.compile(r"(?:import|export)[\s{*]")
MODULE = re.compile(  # of which no sentence is mistaken for one
    r"""(?m)^(?:import\s++(?:[\w\s{},*$]{1,2000}?\sfrom\s++)?(["'])[^"'\n]++\1"""
    r"""|export\s++(?:default\s|(?:const|let|function|class)\s++[\w$]++\s*+[=({]|[{*]))"""
)
_SPACES = re.compile(r"[ \t]*+")
_BLANK = re.compile(r"\n[ \t]*+\n|\Z")
_STOP = re.compile(r"\{|\n[ \t]*+\n|\Z")
_LONGEST_LINE = 4000  # of a directive


def indenting(state: StateBlock, first: int, last: int, silent: bool) -> bool:
    """MkDocs' admonitions and tabs, whose body is indented."""
    if not (found := _match(_INDENTING, state, first)) or silent:
        return bool(found)
    _note_title(state, found)
    end, indent = first + 1, state.sCount[first] + 4
    while end < last and (state.isEmpty(end) or state.sCount[end] >= indent):
        end += 1
    before = state.blkIndent, state.lineMax
    state.blkIndent, state.lineMax = indent, end
    state.push("indenting_open", "", 1)
    state.md.block.tokenize(state, first + 1, end)
    state.push("indenting_close", "", -1)
    (state.blkIndent, state.lineMax), state.line = before, end
    return True


def definition(state: StateBlock, first: int, last: int, silent: bool) -> bool:
    """That of a definition list, whose term is read as a paragraph."""
    if not (found := _match(_DEFINITION, state, first)) or silent:
        return bool(found)
    before = state.blkIndent, state.tShift[first], state.sCount[first]
    state.blkIndent = state.sCount[first] + min(len(found[0]), 4)
    state.tShift[first], state.sCount[first] = before[1] + len(found[0]), state.blkIndent
    state.push("definition_open", "", 1)
    state.md.block.tokenize(state, first, last)
    state.push("definition_close", "", -1)
    state.blkIndent, state.tShift[first], state.sCount[first] = before
    return True


def directive(state: StateBlock, first: int, last: int, silent: bool) -> bool:
    """A line for the generator, with its options. What it fences is Markdown."""
    if not (found := _match(_DIRECTIVE, state, first)) or silent:
        return bool(found)
    _note_title(state, found)
    line, indent = first + 1, state.sCount[first]
    if _match(_SNIPPETS, state, first):  # names of files follow
        while line < last and not state.isEmpty(line):
            line += 1
    takes_options = found[0].startswith((":::", "///"))
    while takes_options and line < last and _OPTION.match(state.src, state.bMarks[line]):
        if state.sCount[line] <= indent and state.src[_start(state, line)] != ":":
            break
        line += 1
        while line < last and state.sCount[line] > indent and not state.isEmpty(line):
            line += 1
    state.line = line
    return True


def module(state: StateBlock, first: int, last: int, silent: bool) -> bool:
    """MDX's imports and exports, which go on to a blank line outside their braces."""
    at, scanner = state.bMarks[first], _scanner(state)
    if not state.env["mdx"] or state.level or not _MODULE.match(state.src, at):
        return False
    while (stop := _STOP.search(state.src, at)) and stop[0] == "{":
        at = scanner.expression(stop.start()) or stop.end()
    state.line = min(_line(state, stop.start() if stop else at) + 1, last)
    return True


def tags(state: StateBlock, first: int, last: int, silent: bool) -> bool:
    """Lines that have only tags, comments, expressions and templates. Markdown follows them."""
    src, scanner, at = state.src, _scanner(state), _start(state, first)
    if src[at : at + 1] not in ("<", "{") or state.is_code_block(first):
        return False
    head, mask = scanner.tag(at), MASK.match(src, at)
    if silent and (mask or (head and head.is_block)):
        return not mask or (mask[1] != WORD and _passed(state, at, [])[1])
    found = list[Tag]()
    end, ends_line = _passed(state, at, found)
    if silent:
        return ends_line and (src.startswith("<!--", at) or bool(head and head.is_component))
    state.env["in_html"] |= bool(head and (head.is_block or head.is_component))
    state.env["html_lines"].update([first] * state.env["in_html"])
    blank = _BLANK.search(src, at, end)
    if end > at and (ends_line or (blank and blank[0])) and _line(state, end) < last:
        state.push("tags", "", 0).meta["tags"] = found
        state.line = _line(state, end) + 1
        return True
    is_declaration = end == at and src.startswith(("<!", "<?"), at)
    return is_declaration and html_block(state, first, last, False)


def _passed(state: StateBlock, at: int, found: list[Tag]) -> tuple[int, bool]:
    """The end of the markup there, and whether its line ends too. It notes each tag."""
    src, scanner = state.src, _scanner(state)
    while at < len(src) and src[at] != "\n":
        if src.startswith("<!--", at):
            end = _comment_end(state, at)
        elif tag := scanner.tag(at):
            end = tag.hides and scanner.element(at, tag.name)
            found += [tag] * (not end)
            end = end or tag.end
        else:
            is_code = src[at] == "{" and (state.env["mdx"] or MASK.match(src, at))
            end = scanner.expression(at) if is_code else 0
        if not end:
            return at, False
        at = spaces.end() if (spaces := _SPACES.match(src, end)) else end
    return at, True


def _comment_end(state: StateBlock, at: int) -> int:
    return state.src.find("-->", at) + len("-->") if at < state.env["last_comment"] else 0


def _note_title(state: StateBlock, found: re.Match[str]) -> None:
    for name in (name for name, title in found.groupdict().items() if title):
        state.push("title", name, 0).meta["title"] = found.span(name)


def _match(pattern: re.Pattern[str], state: StateBlock, line: int) -> re.Match[str] | None:
    start, end = _start(state, line), state.eMarks[line]
    fits = end - start <= _LONGEST_LINE and not state.is_code_block(line)
    return pattern.match(state.src, start, end) if fits else None


def _start(state: StateBlock, line: int) -> int:
    return state.bMarks[line] + state.tShift[line]


def _line(state: StateBlock, offset: int) -> int:
    return bisect_left(state.eMarks, offset)


def _scanner(state: StateBlock) -> Scanner:
    return scanner_of(state.src, state.env, "blocks")
