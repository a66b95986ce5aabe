"""Shows a model a memory's pair as it would see the source in a request, to learn its states."""

import re
from contextlib import suppress

import numpy as np

from wordferry.base.errors import InputError
from wordferry.engine.backend import Job
from wordferry.engine.kernels.records import Entry
from wordferry.models.routing import Route
from wordferry.models.tokenizer import WORD_START
from wordferry.text.flow import SourceSentence
from wordferry.text.glossary import Glossary
from wordferry.text.markup.registry import Format
from wordferry.text.memory.names import with_copied_names
from wordferry.text.units import Document, read_sentences
from wordferry.translate.options import Options, resolve
from wordferry.translate.prepare.placeholders import with_stand_ins
from wordferry.translate.prepare.segments import segments
from wordferry.translate.prepare.source import HIDDEN, PreparedSource
from wordferry.translate.request import Request, TextOptions

_MOST_TOKENS, _LONGEST = 128, 1000  # of a side; the second in characters
_NEVER = -2
_SIGN = re.compile(r"[_~{}<>\\|`#@%*\[\]]")
_INNER = re.compile(r"[^\W\d_\u3040-\u9fff]")  # Chinese and Japanese mark no word's start
_ACCELERATOR = re.compile(r"(?<![\w%({])[^\W\d_]*+[_&~][^\W\d_]++(?![\w;])")


class Examples:
    """No option of a call changes what it gives, so its entries can be kept for any call."""

    def __init__(self, route: Route) -> None:
        model, self._route = route.model, route
        settings = resolve(Options(), model.manifest.decoding, model.longest_target)
        self._request = Request(route, settings, TextOptions(split=False), Glossary(), False)
        limits = model.manifest.limits.source_tokens, model.longest_target
        self._most = min(_MOST_TOKENS, *limits)

    def job(self, source: str, target: str) -> Job | None:
        """None for a pair that the model cannot read as one sentence."""
        with suppress(InputError):
            if max(len(source), len(target)) <= _LONGEST and (shown := self.shown(source, target)):
                model = self._route.model
                tokens = (
                    model.source_tokenizer.encode(shown[0]),
                    model.target_tokenizer.encode(shown[1]),
                )
                job = self._route.forced_job(*tokens)
                if max(len(job.source), len(job.prefix)) <= self._most:
                    return job.but(scored=False, shortlist=True, recorded=True)
        return None

    def shown(self, source: str, target: str) -> tuple[str, str] | None:
        """Both sides with their stand-ins, and in their usual case."""
        request, route = self._request, self._route
        signed = [_ACCELERATOR.findall(side) for side in (source, target)]
        if len(signed[0]) == len(signed[1]) == 1 and signed[0] != signed[1]:  # so no identifier
            source, target = (
                side.replace(word, re.sub("[_&~]", "", word))
                for side, [word] in zip((source, target), signed, strict=True)
            )
        sentence, written = map(
            self._sentence, (source, target), (route.source_tag, route.target_tag)
        )
        if not (sentence and written):
            return None
        found = [*segments(with_copied_names(sentence, target), request)]
        if len(found) != 1 or found[0].foreign or sentence.in_message:
            return None
        prepared, core, text = (
            PreparedSource(request, found[0], False),
            found[0].sentence,
            sentence.flow.text,
        )
        target = HIDDEN.sub(" ", written.flow.text).strip()
        target = target.removeprefix(text[: core.start].strip()).removesuffix(
            text[core.end :].strip()
        )
        target = (
            target.strip().capitalize()
            if prepared.casing.shouted and not core.kept
            else target.strip()
        )
        if prepared.casing.raised:
            target = target[:1].upper() + target[1:]
        # A translator may have changed a placeholder, as with the text of a link.
        spare = [each for each in prepared.placeholders if each.written not in target]
        for span in written.kept if spare else ():
            own = written.flow.text[span.start : span.end]
            if spare and own not in text and spare[0].written[0] == own[0]:
                target = target.replace(own, spare.pop(0).written, 1)
        target = with_stand_ins(target, prepared.placeholders)
        if not target or any(
            _SIGN.search(p.written) and p.written in target for p in prepared.placeholders
        ):
            return None
        return prepared.read().text, target

    def completed(self, job: Job, entries: bytes) -> bytes:
        """With what only the tokenizers know.

        A name, a number, a stand-in or a sign of code votes only where the source has it too.
        """
        source, target = self._route.model.source_tokenizer, self._route.model.target_tokenizer
        cells = np.frombuffer(entries, np.int32).reshape(-1, Entry.CELLS).copy()
        copied = {_spelling(source.piece(token)): token for token in job.source}
        pieces = [target.piece(token) or "" for token in job.prefix]

        def needed(token: int, word: str) -> int:
            if token == target.unknown or _SIGN.search(word):
                return _NEVER if token == target.unknown else copied.get(word, _NEVER)
            may_be_copied = word != word.lower() or any(map(str.isdigit, word))
            return copied.get(word, -1) if may_be_copied else -1

        cells[:, Entry.SOURCE] = [*map(needed, job.prefix, map(_spelling, pieces))]
        cells.view(np.float32)[:, Entry.INNER] = [
            _INNER.match(piece) is not None for piece in pieces
        ]
        return cells.tobytes()

    def _sentence(self, text: str, language: str) -> SourceSentence | None:
        document = Document(text, Format.TEXT)
        return next(
            read_sentences(document, document.flows, language, False, self._request.lexicon), None
        )


def _spelling(piece: str | None) -> str:
    """A number may have a bracket in its piece on one side alone."""
    word = (piece or "").lstrip(WORD_START)
    return "".join(filter(str.isdigit, word)) or word
