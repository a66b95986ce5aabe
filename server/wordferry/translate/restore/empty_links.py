"""Gives a link its words back, where the translation has left none for it."""

from collections.abc import Callable
from dataclasses import replace

import regex

from wordferry.base.boundaries import UNKNOWN, find_phrases
from wordferry.text.flow import Mark
from wordferry.translate.decode.jobs import Prefix, make_job
from wordferry.translate.prepare.source import ModelInput, PreparedSource
from wordferry.translate.request import Request
from wordferry.translate.restore.tags import Placed
from wordferry.translate.restore.writing import Writer
from wordferry.translate.steps import Steps

Words = Callable[[str], Steps[str]]  # translates a few

_MOST_FILLED = 8  # in one sentence
# These only style their words, so they may go with them. Any other pair may be a link or a button.
_STYLE = regex.compile(
    r"(?i)[*_~]|<(?:[bius]|em|strong|small|big|su[bp]|span|font|mark|hi|bx|bpt|sc|sm)\b"
)


def filled(
    translate: Words, prepared: PreparedSource, reading: ModelInput, target: str, placed: Placed
) -> Steps[list[tuple[int, Mark]]]:
    """The placed marks. Inside each link that came out empty goes a translation of its words."""
    marks, done = list(placed.marks), 0
    links = sorted((m for m in placed.emptied if not _STYLE.match(m.text)), key=lambda m: m.at)
    for opening in links[:_MOST_FILLED]:
        assert opening.partner is not None
        closing = reading.marks[opening.partner]
        source = reading.text[opening.at : closing.at]
        for start, shown in reversed(
            find_phrases(source, {s.stand_in.shown for s in prepared.placeholders})
        ):
            source = source[:start] + source[start + len(shown) :]  # it has its place already
        if opening.at < done or not any(map(str.isalnum, source)):
            continue
        done, words = closing.at, (yield from translate(source.strip()))
        for index, (at, mark) in enumerate(marks):
            if mark is opening:
                space = " " * bool(target[at - 1 : at].strip())
                marks[index] = (
                    at,
                    replace(mark, text=space + mark.text + Writer(prepared).escape(words)),
                )
            elif mark is closing:
                marks[index] = (
                    at,
                    replace(mark, text=mark.text + " " * target[at : at + 1].isalnum()),
                )
    return marks


def decoded_words(request: Request, source: str) -> Steps[str]:
    """The source itself, if the model makes more than a few words of it."""
    prefix = Prefix(request, "")
    job = make_job(request, request.route.model.source_tokenizer.encode(source), prefix)
    [decoded] = yield [job.but(n_best=1, stream=False, min_length=0, shortlist=False)]
    words = prefix.spell(decoded[0].tokens).removesuffix(".")
    sound = decoded[0].complete and UNKNOWN not in words and 0 < len(words) < 2 * len(source) + 12
    if sound and request.onward:
        return (yield from decoded_words(request.onward, words))
    return words if sound else source
