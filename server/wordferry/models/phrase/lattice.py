"""Reads the best translations out of a search's lattice."""

import heapq
from collections.abc import Iterator

import numpy as np

from wordferry.engine.graph import Array


def best_paths(arcs: Array, scores: Array, bests: Array, words: Array) -> Iterator[list[int]]:
    """The options of each path, best first, leaving out one that writes what a better one does.

    It grows paths backwards from the goal. `words` is [option, position], padded with -1.
    """
    regrets = bests[arcs[:, 1]] - scores  # what a path loses by taking each arc; 0 for the best
    order = np.lexsort((regrets, arcs[:, 1]))
    firsts = arcs[order, 1].searchsorted(np.arange(len(bests) + 1))
    seen: set[tuple[int, tuple[int, ...]]] = set()
    # (regret, tie, place in `order`, the regret, options and words of the path after that arc)
    waiting: list[tuple[float, int, int, float, list[int], tuple[int, ...]]]
    waiting, tie = [(0.0, 0, firsts[-2], 0.0, [], ())], 0
    while waiting:
        regret, _, place, base, path, written = heapq.heappop(waiting)
        node, to, option = arcs[order[place]].tolist()
        tie -= 2  # the latest goes first, so that equal paths end one by one
        if place + 1 < firsts[to + 1]:
            rival = base + regrets[order[place + 1]]
            heapq.heappush(waiting, (rival, tie + 1, place + 1, base, path, written))
        path = [option, *path]
        written = (*(word for word in words[option].tolist() if word >= 0), *written)
        if (node, written) not in seen:
            seen.add((node, written))
            if node:
                heapq.heappush(waiting, (regret, tie, firsts[node], regret, path, written))
            else:
                yield path
