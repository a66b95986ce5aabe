"""Beam search for a translation that must have given phrases.

Hypotheses are grouped by how much of the phrases they have, as in dynamic beam allocation (Post and
Vilar, 2018), so that one which has paid for a phrase is not pushed out by those that have not.
Progress is read from a hypothesis's text, so any tokens that spell a phrase as whole words count.
"""

import math
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from itertools import accumulate
from operator import attrgetter

from wordferry.base.boundaries import find_phrases, is_boundary
from wordferry.base.manifest import Decoding
from wordferry.engine.backend import Job, Phrase
from wordferry.engine.search.beam import Beam, Search
from wordferry.engine.step import MOST_PROBES, Feed, Scores

Spell = Callable[[int], str]  # the text that a token adds

_CONTEXT = 4  # characters after a phrase that may decide whether it ends there
_REWARD = 6.0  # in nats, for a whole phrase; decides only which groups get a row

_Tally = tuple[int, list[Phrase], bool]  # phrases met, those missing, and whether all are proper


@dataclass(slots=True)
class _Standing:
    """A hypothesis, and how far it has come."""

    beam: Beam
    text: str
    found: tuple[str, ...]  # the phrases that it has, in order
    progress: float  # phrases, with a share for one that it has begun
    wanted: tuple[int, ...]  # the tokens that would add to that
    complete: bool  # whether it may end here

    @property
    def promise(self) -> float:
        return self.beam.total + _REWARD * self.progress


class ConstrainedSearch(Search):
    """A hypothesis that lacks a phrase cannot end, except at the length limit or in a loop."""

    def __init__(self, job: Job, decoding: Decoding, spellings: Spell) -> None:
        super().__init__(job, decoding)
        self._spellings = spellings
        self._candidates = 2 * job.beam_size
        self._phrases = {phrase.text: phrase for phrase in job.phrases}
        self._reach = max(map(len, self._phrases)) + _CONTEXT
        self._order = [phrase.text for phrase in job.phrases if phrase.ordered]
        self._steps = {phrase.text: _steps(phrase, spellings) for phrase in job.phrases}
        self._tallies: dict[tuple[str, ...], _Tally] = {}  # by the phrases that a text has
        self._standings: list[_Standing] = []

    def feed(self) -> Feed:
        feed = super().feed()
        if self._searching:
            if not self._standings:  # after the prefix, which may have anything
                [beam] = self._live
                text = "".join(self._spellings(token) for token in beam.tokens)
                self._standings = [self._standing(beam, text, None)[0]]
            feed.probes = [(row, t) for row, s in enumerate(self._standings) for t in s.wanted]
        return feed

    def _choose(self, scores: Scores) -> None:
        count = self._candidates
        probed = iter(scores.probes)
        at_limit = len(self._live[0].tokens) + 1 == self._job.max_length
        ranked = list(self._ranked(scores))
        by_row: list[dict[int, float]] = [{} for _ in self._standings]
        for row, token, score in ranked:
            by_row[row][token] = score
        grown: list[_Standing] = []
        for row, parent in enumerate(self._standings):
            options = dict(zip(parent.wanted, probed, strict=False)) | by_row[row]
            own = zip(scores.tokens[row][:count], scores.log_probabilities[row], strict=False)
            options.update(list(own)[:2])  # two, since the best may be an end that comes too soon
            for token, score in options.items():
                if score == -math.inf:
                    continue
                beam = parent.beam.extended(row, token, score)
                if token == self._decoding.end_token:
                    if parent.complete:
                        self._finish(beam, complete=True)
                    continue
                standing, allowed = self._standing(
                    beam, parent.text + self._spellings(token), parent
                )
                if allowed and not self._loops(beam):
                    grown.append(standing)
        if at_limit or not grown:
            if not self._finished:
                best = max(grown or self._standings, key=attrgetter("progress", "promise"))
                if not best.beam.tokens:
                    return self._keep(ranked)
                self._finish(best.beam, complete=False, looped=not at_limit)
            grown = []
        self._standings = self._share_rows(grown)
        self._live = [standing.beam for standing in self._standings]
        if len(self._finished) >= self._job.n_best and all(
            self._score(beam) <= self._finished[0].score for beam in self._live
        ):
            self._live = []

    def _share_rows(self, grown: list[_Standing]) -> list[_Standing]:
        """The likeliest, then the likeliest of each group, then the next likeliest."""
        grown.sort(key=lambda standing: standing.beam.total, reverse=True)
        leaders = {standing.progress: standing for standing in reversed(grown)}
        by_promise = sorted(leaders.values(), key=attrgetter("promise"), reverse=True)
        size = self._job.beam_size
        chosen = {id(s): s for s in (*grown[: size // 3], *by_promise, *grown)}
        return list(chosen.values())[:size]

    def _standing(self, beam: Beam, text: str, parent: _Standing | None) -> tuple[_Standing, bool]:
        """Also says whether the text is free of phrases that are doubled or out of order."""
        tail = text[max(len(parent.text) - self._reach, 0) :] if parent else text
        if parent and not any(map(tail.__contains__, self._phrases)):
            found = parent.found
        else:
            present = [phrase for phrase in self._phrases if phrase in text]
            found = tuple([phrase for _, phrase in find_phrases(text, present)] if present else ())
        met, missing, proper = self._tallies.get(found) or self._tally(found)
        begun, wanted = 0.0, []
        for phrase in missing[:MOST_PROBES]:
            for start, share, token in self._steps[phrase.text]:
                if text.endswith(start) and is_boundary(text, len(text) - len(start)):
                    begun = max(begun, share)
                    wanted.append(token)
                    break
            else:
                wanted.append(phrase.tokens[0])
        standing = _Standing(
            beam, text, found, met + begun, (*dict.fromkeys(wanted),), proper and not missing
        )
        # A phrase at the very end may yet turn out to be the start of a longer word.
        return standing, proper or text.endswith(found[-1])

    def _tally(self, found: tuple[str, ...]) -> _Tally:
        counts = Counter(found)
        order = [phrase for phrase in found if self._phrases[phrase].ordered]
        excess = sum(max(0, count - self._phrases[p].most) for p, count in counts.items())
        missing = [
            phrase
            for phrase in self._job.phrases
            if counts[phrase.text] < phrase.least
            and (not phrase.ordered or [phrase.text] == self._order[len(order) : len(order) + 1])
        ]
        met = sum(min(count, self._phrases[phrase].least) for phrase, count in counts.items())
        self._tallies[found] = met, missing, not excess and order == self._order[: len(order)]
        return self._tallies[found]


def _steps(phrase: Phrase, spellings: Spell) -> list[tuple[str, float, int]]:
    """Its tokens from the last, each after the text that comes before it and that text's share.

    A quote or a bracket may stand for the space, so the text is "Geld" in " Geldhaus".
    """
    befores = accumulate((spellings(token) for token in phrase.tokens), initial="")
    return [
        (before.lstrip() or before, len(before) / (len(phrase.text) + 1), token)
        for before, token in zip(befores, phrase.tokens, strict=False)
    ][::-1]
