"""A model whose every hypothesis can be listed, for the searches alone."""

import math
import random

import numpy as np

from wordferry.engine.kernels.records import Step
from wordferry.engine.rows import Rows
from wordferry.engine.search.batch import Searches
from wordferry.engine.search.beam import Search

ROWS = 64


def distribution(seed, history, size):
    """Log-probabilities, which are exact in fp32."""
    generator = random.Random(f"{seed} {history}")
    weights = [generator.random() ** 3 + 1e-6 for _ in range(size)]
    return np.float32([math.log(weight / sum(weights)) for weight in weights]).tolist()


class Toy:
    """Each place has a seed. Its one head's attention stands for the tokens that it was fed."""

    watches_cheaply, compiled_step = True, None

    def __init__(self, seeds, size, rules, looks_ahead):
        self.rows = Rows(ROWS, rules, 1, 1)
        self.rows.look_ahead(ROWS if looks_ahead else 1)
        self.fed = [0] * len(seeds)  # rows, by place
        self._seeds, self._size = seeds, size
        self._histories = {(place, -1, 0): () for place in range(len(seeds))}

    def step(self):
        arrays, tables = self.rows.arrays(), []
        for place, beam, parent, token, position, _, observed in arrays[Step.LINES].tolist():
            history = (*self._histories[place, position - 1, parent], token)
            self._histories[place, position, beam] = history
            self.fed[place] += 1
            tables.append(distribution(self._seeds[place], history, self._size))
            if observed >= 0:
                arrays[Step.ATTENTION][observed] = fingerprint(history)
        tables = np.pad(tables, [(0, 0), (0, 32)], constant_values=-math.inf)
        tables[tuple(arrays[Step.BANNED].T)] = -math.inf
        best = np.argsort(-tables, kind="stable")[:, : arrays[Step.BEST_TOKENS].shape[1]]
        arrays[Step.BEST_TOKENS][:] = best
        arrays[Step.BEST_SCORES][:] = np.take_along_axis(tables, best, 1)
        arrays[Step.PROBE_SCORES][:] = tables[tuple(arrays[Step.PROBED].T)]


def fingerprint(history):
    return hash(history) % 100_003


def search_all(toy, jobs, rules, compiled=True):
    """Each job's outcome, and all that it had settled on before."""
    searches, outcomes, settled = Searches(toy, rules, ROWS, str), {}, [{()} for _ in jobs]
    for place, job in enumerate(jobs):
        if compiled:
            searches.add(place, job)
        else:
            searches._objects[place] = Search(job, rules), job
    while len(outcomes) < len(jobs):
        assert searches.feed() <= ROWS
        toy.step()
        for place, news in searches.advance():
            if isinstance(news, list):
                settled[place].add(tuple(news))
            else:
                outcomes[place] = news
                searches.remove(place)
    return [(outcomes[place], settled[place]) for place in range(len(jobs))]
