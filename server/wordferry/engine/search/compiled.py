"""Python's side of the compiled search: it sets a sentence up, and reads its answers."""

from array import array
from functools import lru_cache
from struct import Struct

import numpy as np

from wordferry.base.errors import WordferryError
from wordferry.base.manifest import Decoding
from wordferry.engine.backend import Decoded, Job
from wordferry.engine.graph import Array
from wordferry.engine.kernels.library import Library
from wordferry.engine.kernels.records import RIVALS, Ending, Reason, Sentence, memory
from wordferry.engine.rows import StepModel
from wordferry.engine.search.beam import NOT_FINITE
from wordferry.engine.search.datastores import Datastores

_RECORD = 8 * Sentence.CELLS
_START = Struct(f"{Sentence.LENGTH_PENALTY}q3dq{8 * (Sentence.TOTALS - Sentence.LIVE)}x")
_STATE, _STATE_AT = Struct("5q"), 8 * Sentence.LIVE
_ENDING, _ENDINGS_AT = Struct("dq24xq"), 8 * Sentence.ENDINGS
_MOST_WATCHED = 1 << 19  # weights of attention; a larger search leaves them to a second pass
_COMPLETE, _LOOPED = int(Reason.COMPLETE), int(Reason.LOOPED)
assert _ENDING.size == 8 * len(Ending)


class CompiledSearches:
    """Those of one model. Between a sentence's start and its end, no Python works on it."""

    def __init__(self, code: Library, model: StepModel, decoding: Decoding, places: int) -> None:
        self._feed, self._advance = code.routine("feed", 2), code.routine("advance", 2)
        self._run_on = code.long_routine("run_on", 5)
        self._model, self._start = model, decoding.start_token
        self._records = np.zeros(places * _RECORD, np.uint8)
        self._bytes = self._records.data
        self._news = array("i", bytes(4 * places))
        rules = [(1, 1, token) for token in decoding.suppressed_first]
        listed = [*rules, *((len(tokens), 0, *tokens) for tokens in decoding.suppressed if tokens)]
        self._rules = array("i", [number for rule in listed for number in rule])
        rows = model.rows
        addresses = [each.buffer_info()[0] for each in (self._news, self._rules)]
        self._batch = array("q", [rows.address, self._records.ctypes.data, *addresses, len(listed)])
        self._batch.extend([decoding.end_token, decoding.end_at_limit, decoding.stop_early])
        self.datastores = Datastores(rows, decoding, places)
        self._batch.extend([places, rows.layers * rows.heads, self.datastores.address])
        self._address = self._batch.buffer_info()[0]
        self._running: dict[int, tuple[Job, array[int], int, int, Array | None]] = {}
        self._places = 0  # none after these is in use

    def add(self, place: int, job: Job) -> None:
        beams, limit, length = job.beam_size, job.max_length, len(job.source)
        heads, seen = self._watched(job)
        numbers = array("i", (self._start, *job.forced, *job.prefix, *heads))
        given, answers, rivals = memory(len(numbers), limit, beams, job.n_best)
        numbers.frombytes(bytes(4 * (rivals - given + (1 + RIVALS) * limit * (job.rivalry > 0))))
        _START.pack_into(
            self._bytes,
            place * _RECORD,
            *(beams, job.n_best, limit, job.min_length, job.most_copies, job.stream, job.scored),
            *(1 + len(job.forced), len(job.prefix), length, len(heads), numbers.buffer_info()[0]),
            *(
                0 if seen is None else seen.ctypes.data,
                job.length_penalty,
                job.floor,
                job.rivalry,
                1,
            ),
        )
        self._running[place] = (job, numbers, answers, rivals, seen)
        if place >= self._places:
            self._places = place + 1

    def remove(self, place: int) -> None:
        _STATE.pack_into(self._bytes, place * _RECORD + _STATE_AT, 0, 0, 0, 0, 0)
        self._running.pop(place, None)
        if not self._running:
            self._places = 0

    def feed(self) -> int:
        """Adds to the model's rows, and returns how many there are."""
        return self._feed(self._address, self._places)

    def advance(self) -> "array[int]":
        """Lets the datastores vote in all of the step's rows. Returns the places that have news."""
        return self._news[: self._advance(self._address, self._places)]

    def run_on(self, step: tuple[int, int], leash: "array[int]") -> "array[int]":
        """Takes whole steps until there is news, and returns its places."""
        count = self._run_on(self._address, self._places, *step, leash.buffer_info()[0])
        return self._news[:count]

    def news(self, place: int) -> tuple[Decoded, ...] | list[int] | WordferryError:
        """The hypotheses of a search that is done, or else the tokens that have settled."""
        job, numbers, at, noted, seen = self._running[place]
        live, _, ended, settled, count = _STATE.unpack_from(
            self._bytes, place * _RECORD + _STATE_AT
        )
        if live:
            return numbers[at : at + settled].tolist() if live > 0 else WordferryError(NOT_FINITE)
        found, limit, ending = list[Decoded](), job.max_length, place * _RECORD + _ENDINGS_AT
        rivals = (*numbers[noted : noted + count],) if job.rivalry and job.beam_size == 1 else None
        stored = self.datastores.outcome(place, job) if place in self.datastores.held else (b"", 0)
        for _ in range(min(ended, job.n_best)):
            score, length, reason = _ENDING.unpack_from(self._bytes, ending)
            length += reason != _LOOPED
            scores = array("f", numbers[at + limit : at + limit + length].tobytes())
            watched = seen is not None and (job.prefix or not found)
            attention = seen[:length, 0].copy() if watched and seen is not None else ()
            tokens, complete = (*numbers[at : at + length],), reason == _COMPLETE
            rest = (attention, reason == _LOOPED, (), (), rivals, *stored)
            found.append(Decoded(tokens, (*scores,), score, complete, *rest))
            at, ending = at + 2 * limit, ending + _ENDING.size
        return (*found,)

    def _watched(self, job: Job) -> tuple[tuple[int, ...], Array | None]:
        """The numbers of its heads, and room for their attention."""
        model, heads, length = self._model, job.heads, len(job.source)
        if heads and job.prefix:
            shape = (len(job.prefix), 1, len(heads), length)
        else:
            shape = (job.max_length, job.beam_size, len(heads), length)
            size = job.max_length * job.beam_size * len(heads) * length
            if not (model.watches_cheaply and 0 < size <= _MOST_WATCHED):
                return (), None
        return _numbered(heads, model.rows.layers, model.rows.heads), np.empty(shape, np.float32)


@lru_cache(maxsize=256)
def _numbered(pairs: tuple[tuple[int, int], ...], layers: int, heads: int) -> tuple[int, ...]:
    if not all(0 <= layer < layers and 0 <= head < heads for layer, head in pairs):
        raise ValueError("A head to watch is outside the model.")
    return tuple(layer * heads + head for layer, head in pairs)
