"""Aligns new sentence pairs with trained parameters."""

from collections.abc import Sequence
from contextlib import aclosing
from itertools import accumulate

import numpy as np

from wordferry.base.bundle import Bundle
from wordferry.base.errors import WordferryError
from wordferry.base.manifest import StatisticalManifest
from wordferry.engine.worker import Work, Worker
from wordferry.models.links.posteriors import Pair, Posteriors
from wordferry.models.statistical import spelling
from wordferry.models.statistical.lexicon import Lexicon, Stems
from wordferry.models.statistical.links import Block, Inferred, infer_block
from wordferry.models.statistical.parameters import Parameters

_BATCH_CELLS = 1 << 14
_PAIR_CELLS = 256  # what a pair costs beside its cells


class StatisticalModel:
    def __init__(self, parameters: Parameters, folded: bool) -> None:
        self._distortion = parameters.distortion
        self._key = spelling.key if folded else str
        self._stems = Stems(parameters.source, parameters.target)
        self._lexicon = Lexicon(self._stems, parameters.counts)
        self._ids = [
            {self._key(word): index for index, word in enumerate(vocabulary.words)}
            for vocabulary in self._stems.vocabularies
        ]

    def infer(self, pairs: Sequence[tuple[Sequence[str], Sequence[str]]]) -> Inferred:
        new_stems: dict[str, int] = {}

        def stem_of(word: str) -> int:
            stem, known = spelling.stem(word), self._stems.ids
            if stem in known:
                return known[stem]
            return new_stems.setdefault(stem, len(known) + len(new_stems))

        sides, starts = [], []
        for side, ids in enumerate(self._ids):
            keys = [self._key(word) for pair in pairs for word in pair[side]]
            unseen, stems = len(self._stems.of_words[side]), self._stems.of_words[side]
            words = [ids.get(key, unseen) for key in keys]
            found = [
                stem_of(k) if w == unseen else stems[w] for k, w in zip(keys, words, strict=True)
            ]
            sides.append(self._lexicon.described(side, words, found))
            starts.append(np.array([*accumulate((len(pair[side]) for pair in pairs), initial=0)]))
        block = Block(sides[0], sides[1], starts[0], starts[1])
        return infer_block(self._lexicon, self._distortion, block)

    def __call__(self, pairs: Sequence[Pair]) -> list[Posteriors]:
        return list(self.infer([(a.words(), b.words()) for a, b in pairs]).posteriors())


def load_parameters(bundle: Bundle[StatisticalManifest]) -> Parameters:
    manifest = bundle.manifest
    return Parameters.load(bundle.path(manifest.words), bundle.path(manifest.parameters))


class StatisticalAligner:
    """A WordAligner for the direction that it was trained in."""

    def __init__(self, bundle: Bundle[StatisticalManifest], queue_limit: int) -> None:
        model = StatisticalModel(load_parameters(bundle), bundle.manifest.folded)
        self.worker = Worker([model], _BATCH_CELLS, queue_limit)

    async def align(self, pairs: Sequence[Pair]) -> list[Posteriors | WordferryError]:
        works = [Work((a, b), len(a.spans) * len(b.spans) + _PAIR_CELLS, 0) for a, b in pairs]
        async with aclosing(self.worker.run(works)) as updates:
            results = {index: outcome async for index, outcome in updates}
        return [results[index] for index in range(len(pairs))]
