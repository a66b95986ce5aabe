"""Finds what no model should rewrite: addresses, placeholders, code and emoji."""

import re
from collections.abc import Iterable, Iterator

import regex

from wordferry.base.results import Span
from wordferry.text.flow import Kept, Kind
from wordferry.text.scanning import scan

# Each pattern starts only where its run of characters does, or is bounded, so time stays linear.
_END = r"""[^\s<>"“”„«»‘’`\ufffc\p{Extended_Pictographic}\u3000-\u303f\uff01-\uff65।]"""
_PATTERNS = {
    "object": r"\ufffc",
    "pattern": r"""
        (?<![\w%]) (?: [yY]{2,4} | M{2} | [dD]{2} | [hH]{2} )
        (?: [-/.:] (?: [yY]{2,4} | [Mm]{2} | [dD]{2} | ss ) ){1,2}+ (?!\w)
      | (?<![\w\#]) (?: \(\#{2,9}\)\ ? | \#{1,9}[-/.,:] ) (?: \#{1,9}[-/.,:] ){0,5}
        \#{2,9} (?![\w\#])
    """,
    "identifier": r"""
        (?<![\w.@/-]) (?= [\w.]{0,200}? (?: _ | [a-z][A-Z] | \( ) | \w++ \.[A-Z]\w++ \.[A-Z] )
        (?! [\w.+%'-]{1,200}+ @ | www\. | [\w.]{1,200}+ [/?:-]\w )
        [a-zA-Z_]\w*+ (?: \. [a-zA-Z_]\w++ )++ (?: \( [^()\s]{0,80} \) )?
      | (?<![\w.:]) [a-zA-Z_]\w*+ (?: (?: (?: :: | -> ) [a-zA-Z_]\w*+ )++ (?:\(\))? | \(\) )
    """,
    "address": rf"""
        (?<![a-zA-Z0-9+.-])
        (?: [a-zA-Z][a-zA-Z0-9+.-]{{0,31}}:// | (?:mailto|tel|urn|data):(?=\w) | www\. ) {_END}++
      | (?<![\w.+%'-]) [\w.+%'-]++ @ [\w-]++ (?:\.[\w-]++)++
      | (?<![a-zA-Z0-9_.@-]) (?: [a-zA-Z0-9_-]++ \.(?=[a-zA-Z0-9]) )++
        [a-z]{{2,}}+ (?![a-zA-Z0-9]) (?: [/?:](?=\w) {_END}++ )?
      | (?<![\w.]) \d{{1,3}} (?:\.\d{{1,3}}){{3}} [:/]\w {_END}*+
      | (?<![\w\\]) (?: [A-Za-z]:\\ | \\\\ ) {_END}++
      | (?<![^\s("'“]) (?: ~ | \.\.? )? / [a-zA-Z_.][\w.-]*+ / {_END}*+
    """,
    "template": r"""
        \{\{\{? [^{}\n]{0,200} \}\}\}? | \{% [^\n]{0,200}? %\} | <% [^\n]{0,200}? %>
      | '[{}\#][^'\s]{0,40}'
      | [$%\#]? \{ (?: [\w.$:!<>=+\#,\[\]/%-]{0,100} | \s?[\w.]{1,100}\s? (?:,[^{}\n]{1,100})? ) \}
      | <(?P<raw>style|script|code)\b (?: [^<]++ | <(?!/?(?P=raw)\b) )*+ </(?P=raw)>
      | </? [a-zA-Z0-9][\w:.|-]{0,40} (?: \s [^<>=\n]{0,40}=[^<>\n]{0,2000} )? \s?/?>
      | <\|\w{1,40}\|>
      | &(?: [a-zA-Z]{2,10} | \#\w{1,8} );
      | ```[^`] (?s:.{0,20000}?) ``` | `` (?: [^`\n] | `(?!`) ){1,400}+ ``
      | (?: (?<!\w) (?: :[a-z][\w.+-]{0,30}+ ){1,2}+ : )? `[^`\n]{1,200}` (?: __?(?!\w) )?
      | \$t\( [\w.:-]{1,100} , \s? \{ [^()\n]{0,300} \} \s? \)
      | (?<!\w) @ (?: \.[a-z]{1,20} )? :
        (?: [\w-]++ (?: [./|][\w-]++ )*+ | [({] [^(){}\n]{1,100} [)}] )
      | \[\[ [\w.-]{1,60} \]\] | \[ [A-Z][A-Z_0-9]{1,30} \](?!\() | \$t?\( [\w.:-]{1,100} \)
      | \$[1-9] (?! \w | [.,]\d | [ -](?:[mb]illion|trillion|thousand|bn\b) )
      | (?<![\w%]) %[A-Z_][A-Z_0-9]{1,60}%
      | (?<!\d) % (?! (?:ll?|hh?|z)[diux]% | [sd]_ ) [a-zA-Z_][\w.-]{2,60}+ % | %(?:id|to)%
      | (?<!\w) (?: @ [a-zA-Z_][\w.]{1,60} @ | \$ [a-zA-Z_][\w.]{1,60} \$ | \#[A-Z_]{2,60}\# )
      | (?<![^\s("'“‘\[/]) : [a-zA-Z_]\w{1,60}+ (?: :(?!\w) )?
      | (?<!\w) __ (?!\p{Lu}\p{Ll}++__) [^\W_] [\w.-]{0,60}? __ (?!\w)
      | \*\| \w{1,60} \|\* | << \w{1,60} >> | %< \w{1,60} >[\d.]{0,6}[a-z] | %\#@ \w{1,60} @
    """,
    "printf": r"""
        (?<!\d) % (?: \d{1,2}\$ | \([\w.\[\]-]{1,60}\) )? [-+0\#]{0,2} (?:\d{1,3}|\*)?
        (?:\.(?:\d{1,2}|\*))? (?:hh?|ll?|z)? [sdiufFgeExXcrvqpo@S]
      | (?<!\d) %[1-9](?!\d) | %%
    """,
    "code": r"""
        (?<![\w$@\#&]) (?: \$[a-zA-Z_] | [@\#][^\W\d] ) \w*+
      | (?<!\w) [a-z] (?: \[\w{1,20}\] )++
      | (?<![\w*]) _{1,2} [a-z][a-zA-Z0-9]*+ (?! [^\n_]{0,300}+ (?<=\S) _ ) | &&
      | (?<![\w-]) --[a-z][a-z0-9-]++
      | (?<![a-zA-Z0-9_]) _*+ [a-zA-Z0-9]++ (?: _++ [a-zA-Z0-9]++ )++ _*+
      | (?<![\w-]) [0-9a-fA-F]{8} (?:-[0-9a-fA-F]{4}){3} -[0-9a-fA-F]{12}
      | (?<![!-~]) [!-~]{100,}+
      | (?<!\S) \[[ xX]\] (?!\S)
    """,
    "escape": r"(?: \\u[0-9a-fA-F]{4} | \\U[0-9a-fA-F]{8} )",
    "emoji": r"""
        (?: (?![©®™]) (?=[\p{Extended_Pictographic}\p{Regional_Indicator}]|[0-9\#*]\ufe0f?\u20e3)
            (?: \p{Regional_Indicator}++ | \X ) )++
    """,
}
_ANY = "|".join(f"(?P<{name}>{pattern})" for name, pattern in _PATTERNS.items())
# None starts at a space or inside a word, and passing those by makes the search far faster.
_PROTECTED = regex.compile(
    rf"(?=\S) (?! (?<=[a-zA-Z0-9]) [a-zA-Z0-9] (?![\ufe0f\u20e3]) ) (?:{_ANY})", regex.VERBOSE
)
_MAY_MATCH = regex.compile(
    r"[^\p{L}\p{N}\s.,!?'’‘\"“”()-]|\.[a-z]|\w\.\p{Lu}\w|\(\)|--|[!-~]{36}|\p{Extended_Pictographic}"
    r"|[yYMdDhH]{2}-[yYMmdD]{2}"
)
_NUMERIC = regex.compile(r"%.*[diu]|.*\b(?:n|num|number|count|total)\b.*|.*(?:Count|_count)\b.*")
_SEQUENTIAL = regex.compile(r"%[^$(]*[^\d%]|\{(?:[:!].*)?\}|[{<]%.*|\{\{[#/^].*")
_SYMBOLS = regex.compile(r"(?:(?![°−´])[\p{Sm}\p{So}\p{Sk}*#@_\[\]•])++")
_HUMP = re.compile("[a-z][A-Z][a-z]")
# Not a surname such as McGregor or LeBron, which another script spells in its own letters.
_CAMEL_CASE = regex.compile(
    r"(?<![\p{Latin}\d]) (?! (?: Ma?c | Fitz | Van | [DL][aeiu] ) [A-Z][a-z]++ \b )"
    r"(?= [a-zA-Z\d]{1,60}? [a-z][A-Z][a-z] ) [a-zA-Z][a-zA-Z\d]*+ (?!\p{Latin})",
    regex.VERBOSE,
)
# An ellipsis, a symbol or half of an emoji.
_ESCAPED_DECORATION = regex.compile(
    r"(?i)&(?:hellip|#8230|#x2026);|\\u(?:2026|2[67]..|fe0f|d[89a-f]..|0001f...)"
)
_BRACKETS = {")": "(", "]": "[", "}": "{"}


def may_be_protected(text: str) -> bool:
    return bool(_MAY_MATCH.search(text))


def find_protected(text: str, start: int, end: int) -> Iterator[Kept]:
    if not _MAY_MATCH.search(text, start, end):
        return
    for found in scan(_PROTECTED, text, start, end):
        if found.lastgroup == "address":
            yield Kept(found.start(), found.start() + _address_length(found[0]))
        elif _ESCAPED_DECORATION.fullmatch(found[0]):
            yield Kept(*found.span(), Kind.DECORATION)
        elif found.lastgroup in ("template", "printf"):
            kind = (
                Kind.NUMBER if _NUMERIC.fullmatch(found[0]) and "<" not in found[0] else Kind.OPAQUE
            )
            yield Kept(*found.span(), kind, ordered=bool(_SEQUENTIAL.fullmatch(found[0])))
        else:
            yield Kept(
                *found.span(), Kind.DECORATION if found.lastgroup == "emoji" else Kind.OPAQUE
            )


def find_symbols(text: str, start: int, end: int) -> Iterator[Kept]:
    """Not those that a translation may spell out, such as %, $ and &."""
    for found in _SYMBOLS.finditer(text, start, end):
        yield Kept(*found.span(), Kind.SYMBOL, found[0])


def find_camel_case(text: str, start: int, end: int) -> Iterator[Kept]:
    """Names such as ownProps. The model reads them as they are, and must write them so."""
    if _HUMP.search(text, start, end):
        for found in scan(_CAMEL_CASE, text, start, end):
            yield Kept(*found.span(), Kind.WORD, found[0])


def blanked(text: str, start: int, end: int, kept: Iterable[Kept], filler: str) -> str:
    """A part of the text with a filler over each kept span, so that offsets still hold."""
    parts = []
    for span in kept:
        parts += [text[start : span.start], filler * (span.end - span.start)]
        start = span.end
    return "".join([*parts, text[start:end]])


def between(start: int, end: int, kept: Iterable[Kept]) -> Iterator[Span]:
    """The ranges around the kept spans, empty ones too."""
    for span in kept:
        yield start, span.start
        start = span.end
    yield start, end


def _address_length(address: str) -> int:
    """Leaves out the sentence's own punctuation, and a bracket that the address did not open."""
    length = len(address)
    unopened = {end: address.count(end) - address.count(start) for end, start in _BRACKETS.items()}
    while (last := address[length - 1]) in ".,;:!?'*…" or unopened.get(last, 0) > 0:
        unopened[last] = unopened.get(last, 0) - (last in _BRACKETS)
        length -= 1
    return length
