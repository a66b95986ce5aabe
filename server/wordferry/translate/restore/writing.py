"""Writes a plain translation in its document's format, with the user's text for each stand-in."""

from collections.abc import Mapping, Sequence

import regex

from wordferry.base.results import Span
from wordferry.text.flow import Kind, Mark, Role
from wordferry.translate.prepare.placeholders import Placeholder
from wordferry.translate.prepare.source import WORDY, PreparedSource
from wordferry.translate.restore.accelerators import accelerator

_LONE_APOSTROPHE = regex.compile(r"(?<!')'$")


class Writer:
    def __init__(self, source: PreparedSource) -> None:
        self._source = source

    def write(
        self,
        target: str,
        places: Sequence[tuple[Span, Placeholder]],
        marks: Sequence[tuple[int, Mark]],
        messages: Mapping[Placeholder, str],
        loud: Sequence[Span],
    ) -> str:
        """The translation in the document's format, with capitals over its `loud` spans.

        `messages` has the translated ICU messages.
        """
        flow, sentence = self._source.sentence.flow, self._source.sentence
        if not (places or marks or loud or self._source.keys or sentence.in_message):
            return self.escape(target)
        edits = [
            (at, at + (m.role is Role.GAP and target[at : at + 1] == " "), m.text)
            for at, m in marks
        ]
        for at in self._source.keys:
            share = (at - sentence.start) / (sentence.end - sentence.start)
            taken = [span for span, _ in places]
            place, sign = accelerator(target, taken, flow.keys[at], flow.text[at], share)
            edits.append((place, place, flow.escape(sign)))
        capitals = bytearray(len(target))
        for start, end in loud:
            capitals[start:end] = b"\1" * (end - start)
        glue: set[int] = set()  # spaces that only the model needed
        for (start, end), placeholder in places:
            value = messages.get(placeholder) or self._value(placeholder, target, start)
            stop = placeholder.kept.kind is Kind.TERM and value[-1] == "." and target[end:] == "."
            edits.append((start, end + stop, value))
            glue.update(self._glue(placeholder, target, start, end))
        glue -= {start for start, end, _ in edits if start < end}
        edits += [(at, at + 1, "") for at in glue]
        edits.sort(key=lambda edit: edit[:2])  # stable, so tags at one offset keep their order
        parts, done = [], 0
        for start, end, value in [*edits, (len(target), len(target), "}")]:
            words = target[done:start]
            if loud:
                letters = zip(words, capitals[done:start], strict=True)
                words = "".join(letter.upper() if up else letter for letter, up in letters)
            words = self.escape(words)
            if self._source.sentence.in_message and value.startswith(("{", "}", "#")):
                words = _LONE_APOSTROPHE.sub("''", words)
            parts += [words, value]
            done = max(done, end)
        return "".join(parts[:-1])

    def escape(self, words: str) -> str:
        return self._source.sentence.flow.escape(
            words.translate(self._source.escapes) if self._source.escapes else words
        )

    def _value(self, placeholder: Placeholder, target: str, start: int) -> str:
        flow, kept = self._source.sentence.flow, placeholder.kept
        if kept.kind is not Kind.TERM:
            return flow.written(kept.start, kept.end)
        term = kept.reading
        opens = (
            not any(map(str.isalnum, target[:start]))
            and flow.text[self._source.sentence.start].isupper()
        )
        if opens and term.split()[0].islower() and term != placeholder.written.lower():
            term = term[0].upper() + term[1:]
        return self.escape(term)

    def _glue(self, placeholder: Placeholder, target: str, start: int, end: int) -> list[int]:
        """A span that touched a word in the source touches its neighbour again."""
        sentence, kept = self._source.sentence, placeholder.kept
        if kept.kind in (Kind.TERM, Kind.WORD):
            return []
        sides = [
            (kept.start - 1, start - 1, start - 2, kept.start > sentence.start),
            (kept.end, end, end + 1, kept.end < sentence.end),
        ]
        return [
            space
            for source, space, beyond, inside in sides
            if inside
            and WORDY.match(sentence.flow.text, source)
            and beyond >= 0
            and target[space : space + 1] == " "
            and WORDY.match(target, beyond)
        ]
