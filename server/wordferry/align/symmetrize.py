"""Turns the two directions' probabilities into links."""

import heapq
from enum import Enum, auto

import numpy as np

from wordferry.engine.graph import Array
from wordferry.models.links.posteriors import Posteriors

# Just above one half, so that a link needs some support from both directions.
_AVERAGE_THRESHOLD = 0.55
_NEIGHBOURS = [(-1, 0), (0, -1), (1, 0), (0, 1), (-1, -1), (-1, 1), (1, -1), (1, 1)]


class Symmetrization(Enum):
    FORWARD = auto()
    REVERSE = auto()
    INTERSECTION = auto()
    UNION = auto()
    GROW_DIAG_FINAL_AND = auto()
    AVERAGE = auto()


def symmetrize(posteriors: Posteriors, how: Symmetrization, threshold: float | None) -> Array:
    """[source word, target word]: whether the two are linked."""
    if how is Symmetrization.AVERAGE or not posteriors.forward.size:
        return posteriors.confidence() > (_AVERAGE_THRESHOLD if threshold is None else threshold)
    forward, reverse = _best(posteriors.forward), _best(posteriors.reverse.T).T
    match how:
        case Symmetrization.FORWARD:
            links = forward
        case Symmetrization.REVERSE:
            links = reverse
        case Symmetrization.INTERSECTION:
            links = forward & reverse
        case Symmetrization.UNION:
            links = forward | reverse
        case Symmetrization.GROW_DIAG_FINAL_AND:
            links = _grow_diag_final_and(forward, reverse)
    return links if threshold is None else links & (posteriors.confidence() > threshold)


def _best(probabilities: Array) -> Array:
    """Marks each column's most probable row, unless none is more probable."""
    rows, columns = probabilities.argmax(axis=0), np.arange(probabilities.shape[1])
    links = np.zeros(probabilities.shape, bool)
    links[rows, columns] = probabilities[rows, columns] > 1 - probabilities.sum(axis=0)
    return links


def _grow_diag_final_and(forward: Array, reverse: Array) -> Array:
    links: Array = forward & reverse
    sources, targets = ({*indices.tolist()} for indices in links.nonzero())  # the linked words
    candidates = set(_cells(forward ^ reverse))

    def add(i: int, j: int) -> None:
        links[i, j] = True
        sources.add(i)
        targets.add(j)

    # The heuristic scans the grid again and again. A neighbour that is refused once stays refused,
    # so each link needs only the first scan that reaches it.
    unvisited = [(0, cell) for cell in _cells(links)]
    while unvisited:
        scan, cell = heapq.heappop(unvisited)
        for i, j in ((cell[0] + down, cell[1] + right) for down, right in _NEIGHBOURS):
            if (i, j) in candidates and (i not in sources or j not in targets):
                add(i, j)
                heapq.heappush(unvisited, (scan + ((i, j) < cell), (i, j)))
    for i, j in _cells(forward) + _cells(reverse):
        if i not in sources and j not in targets:
            add(i, j)
    return links


def _cells(marked: Array) -> list[tuple[int, int]]:
    return [(i, j) for i, j in np.argwhere(marked).tolist()]
