"""Prepares a program's string: ICU messages get whole sentences and the target's plural forms."""

import math
import re
from collections import Counter

from wordferry.base.errors import NestingTooDeepError
from wordferry.text.documents import plurals
from wordferry.text.icu import Choice, Choices

_MOST_SENTENCES, _LONGEST_SPREAD = 64, 1 << 14  # that one message may be spread into, and from
_MOST_GROWTH = 1 << 16  # characters, beyond what one plural needs. Nested ones multiply.
_PATTERN = re.compile(  # of strftime; a colour; a reference to another string
    r"(?:%[-_0^]?[a-zA-Z]|[\W\d])++|#[0-9a-fA-F]{3,8}|@:[\w.]++"
)
# The fields of a date, as ICU, Moment and their kind write them, and words in quotes among them.
_FIELD = r"(?:Do|Qo|[yYMLdDEecHhKkmsSaAzZxXQwWG]|T(?=H))"
_DATE = re.compile(rf"(?:{_FIELD}|'[^']*+'|\[[^\[\]]*+\]|[\W\d])++")
_EVIDENT = re.compile(r"yy|YY|MM|HH|hh|\bmm\b|\bdd|DD|EEE|LLL|ccc|\bQQQ")
_LETTERS = re.compile(r"[yYMdDHhmsaA](?:[ /.,:-]++[yYMdDHhmsaA])++")  # such as "h a" and "M/d/y"
_CODE_ID = re.compile(r"""(<(?:ph|pc)\s(?:[^<>]*?\s)?id=)(["'])([\w.:-]++)\2""")
_HASH = re.compile(r"'[{}#][^']*'|#")
_PRINTF = re.compile(
    r"%%|%(?:\d+\$|\([\w.\[\]-]+\))?[-+0#,]*\d*(?:\.\d+)?(?:hh?|ll?|z)?[a-zA-Z@]|%"
)
_TYPED = re.compile(r"\{\s*+\w++\s*+,\s*+(?:plural|select|selectordinal|number|date|time)\s*+[,}]")
_QUOTING = re.compile(r"(?<!')'(?=\{\s*+\w)")
_LONE_APOSTROPHE = re.compile(r"(?<!')'\Z")
_ARGUMENT = re.compile(r"\{\s*([\w.]+)\s*,\s*(\w+)\s*,(\s*offset)?")


def is_pattern(text: str) -> bool:
    """Whether it is for a program to read, and no prose."""
    is_date = _EVIDENT.search(text) and _DATE.fullmatch(text)
    return bool(is_date or _PATTERN.fullmatch(text) or _LETTERS.fullmatch(text))


def printf_safe(source: str, translation: str) -> str:
    """In a format string, a % that the model wrote for "percent" must be doubled."""
    allowed = Counter(_PRINTF.findall(source))
    if not allowed or "%" in allowed:
        return translation

    def checked(found: re.Match[str]) -> str:
        allowed[found[0]] -= 1
        return found[0] if found[0] == "%%" or allowed[found[0]] >= 0 else "%" + found[0]

    return _PRINTF.sub(checked, translation)


def is_icu(text: str) -> bool:
    return bool(_TYPED.search(text))


def apostrophe_safe(source: str, translation: str, icu: bool) -> str:
    """ICU reads the apostrophe of l'{name} as a quote, and other formats would show two.

    So where the file does not show which it is, the apostrophe becomes a typographic one.
    """
    if not quotes_an_argument(source, translation):
        return translation
    return _QUOTING.sub("''" if icu else "’", translation)


def quotes_an_argument(source: str, translation: str) -> bool:
    return bool(_QUOTING.search(translation) and not _QUOTING.search(source))


def for_target(text: str, target: str, depth: int = 0) -> str:
    """Each plural gains the forms that the language has, and loses those that it lacks."""
    parts, done, room = [], 0, _MOST_GROWTH + len(plurals.CATEGORIES) * len(text)
    for choice in Choices(text).outermost(0, len(text), depth):
        written = {b.selector: text[b.start : b.end] for b in choice.branches}
        forms = {name: for_target(form, target, depth + 1) for name, form in written.items()}
        if choice.counts and "other" in forms:
            ordinal = _argument(text, choice)[2] == "selectordinal"
            named = {"one": forms["=1"]} | forms if "=1" in forms and not ordinal else forms
            wanted = plurals.categories(target, ordinal)
            forms = {name: form for name, form in forms.items() if name not in plurals.CATEGORIES}
            for name, numbers in wanted.items():
                if name in written or not numbers or any(f"={n}" not in forms for n in numbers):
                    own = ordinal and named.get(name, named["other"])
                    served = [n for n in numbers if f"={n}" not in forms] or numbers
                    forms[name] = own or plurals.form_for(named, served, name)[0]
            if forms.keys() == written.keys():
                forms = {name: forms[name] for name in written}
        parts += [text[done : choice.start], _with(text, choice, forms)]
        done, room = choice.end, room - len(parts[-1])
        if room < 0:
            raise NestingTooDeepError(
                "This message has too many plurals inside each other to get the target's forms."
            )
    return "".join([*parts, text[done:]])


def with_unique_ids(markup: str) -> str:
    """In XLIFF 2, a code that a new plural form has copied needs an id of its own."""
    seen = Counter[str]()

    def renamed(found: re.Match[str]) -> str:
        seen[name := found[3]] += 1
        return found[0] if seen[name] == 1 else f'{found[1]}"{name}-{seen[name]}" copyOf="{name}"'

    return _CODE_ID.sub(renamed, markup)


def in_whole_sentences(text: str) -> str:
    """Moves the words around each choice into its branches, as ICU's own guide advises."""
    fits = len(text) <= _LONGEST_SPREAD and _sentences(text) <= _MOST_SENTENCES
    return _spread(text) if fits else text


def _sentences(text: str, depth: int = 0) -> int:
    return math.prod(
        max(2, sum(_sentences(text[b.start : b.end], depth + 1) for b in choice.branches))
        for choice in Choices(text).outermost(0, len(text), depth)
    )


def _spread(text: str, depth: int = 0) -> str:
    if not (choice := next(Choices(text).outermost(0, len(text), depth), None)):
        return text
    before, after = text[: choice.start], text[choice.end :]
    if not any(map(str.isalpha, before + after)):
        forms = {b.selector: _spread(text[b.start : b.end], depth + 1) for b in choice.branches}
        return before + _with(text, choice, forms) + after
    name, _, offset = _argument(text, choice).groups()
    # A # is the count of the nearest plural around it, which spreading must not change.
    if _numbered(before + after, "?") != before + after or (offset and Choices(after)):
        return text
    forms = {}
    for branch in choice.branches:
        form = text[branch.start : branch.end]
        if choice.counts and not offset and (Choices(after) or Choices(form)):
            form = _numbered(form, name)
        whole = _LONE_APOSTROPHE.sub("''", before + form + after)
        forms[branch.selector] = _spread(whole, depth + 1)
    return _with(text, choice, forms)


def _numbered(text: str, name: str) -> str:
    """Names the count in place of each # that is not another plural's."""
    inner = [(c.start, c.end) for c in Choices(text).outermost(0, len(text), 0) if c.counts]

    def named(found: re.Match[str]) -> str:
        own = found[0] == "#" and not any(start < found.start() < end for start, end in inner)
        return f"{{{name}, number}}" if own else found[0]

    return _HASH.sub(named, text)


def _argument(text: str, choice: Choice) -> re.Match[str]:
    found = _ARGUMENT.match(text, choice.start)
    assert found
    return found


def _with(text: str, choice: Choice, forms: dict[str, str]) -> str:
    """The choice with other branches, laid out as it was where their names are the same."""
    if [*forms] == [branch.selector for branch in choice.branches]:
        parts, done = [], choice.start
        for branch in choice.branches:
            parts += [text[done : branch.start], forms[branch.selector]]
            done = branch.end
        return "".join([*parts, text[done : choice.end]])
    first = choice.branches[0]
    head = text[choice.start : text.rindex(first.selector, choice.start, first.start)]
    return head + " ".join(f"{name} {{{form}}}" for name, form in forms.items()) + "}"
