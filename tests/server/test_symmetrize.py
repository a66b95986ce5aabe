"""From two directions' probabilities to links."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from wordferry.align.symmetrize import Symmetrization, symmetrize
from wordferry.base.results import ResultWarning, WarningCode
from wordferry.models.links.posteriors import Posteriors, mean


def links(posteriors, how, threshold=None):
    marked = symmetrize(posteriors, Symmetrization[how], threshold)
    return {(i, j) for i, j in np.argwhere(marked).tolist()}


def certain(shape, forward, reverse):
    grids = np.zeros((2, *shape), np.float32)
    for grid, cells in zip(grids, (forward, reverse), strict=True):
        for cell in cells:
            grid[cell] = 1
    return Posteriors(*grids)


@st.composite
def posteriors(draw):
    shape = draw(st.tuples(st.integers(1, 7), st.integers(1, 7)))
    generator = np.random.default_rng(draw(st.integers(0, 2**32)))
    forward, reverse = generator.random((2, *shape)) ** 6
    return Posteriors(
        forward / (forward.sum(0) + 0.05), reverse / (reverse.sum(1, keepdims=True) + 0.05)
    )


FORWARD = {(0, 0), (0, 1), (1, 2), (4, 3), (0, 5)}
REVERSE = {(0, 0), (1, 2), (2, 2), (3, 0), (5, 4)}


@pytest.mark.parametrize(
    ("how", "expected"),
    [
        ("FORWARD", FORWARD),
        ("REVERSE", REVERSE),
        ("INTERSECTION", {(0, 0), (1, 2)}),
        ("UNION", FORWARD | REVERSE),
        ("AVERAGE", {(0, 0), (1, 2)}),
        # 0-1 and 2-2 are neighbours; 4-3 and 5-4 join two free words; 0-5 and 3-0 are neither.
        ("GROW_DIAG_FINAL_AND", {(0, 0), (1, 2), (0, 1), (2, 2), (4, 3), (5, 4)}),
    ],
)
def test_each_heuristic_on_a_worked_example(how, expected):
    assert links(certain((6, 6), FORWARD, REVERSE), how) == expected


def test_a_word_goes_unlinked_when_no_word_is_its_best_choice():
    forward = np.array([[0.3, 0.4], [0.3, 0.3]])
    assert links(Posteriors(forward, np.zeros((2, 2))), "FORWARD") == {(0, 1)}


def test_the_threshold_applies_to_the_mean_of_both_directions():
    both = Posteriors(np.array([[0.9, 0.8, 0.6]]), np.array([[0.7, 0.2, 0.1]]))
    assert links(both, "AVERAGE") == {(0, 0)}
    assert links(both, "AVERAGE", 0.4) == {(0, 0), (0, 1)}
    assert links(both, "UNION") == {(0, 0), (0, 1), (0, 2)}
    assert links(both, "UNION", 0.4) == {(0, 0), (0, 1)}


@given(posteriors())
def test_growing_equals_scanning_the_grid_until_nothing_changes(both):
    forward, reverse = links(both, "FORWARD"), links(both, "REVERSE")
    grown, before = forward & reverse, None

    def free(i, j):
        return [all(link[side] != index for link in grown) for side, index in enumerate((i, j))]

    while grown != before:
        before = set(grown)
        for source, target in np.ndindex(both.forward.shape):
            around = [(-1, 0), (0, -1), (1, 0), (0, 1), (-1, -1), (-1, 1), (1, -1), (1, 1)]
            for down, right in around if (source, target) in grown else ():
                cell = (source + down, target + right)
                if cell in forward | reverse and any(free(*cell)):
                    grown.add(cell)
    for cell in sorted(forward) + sorted(reverse):
        if all(free(*cell)):
            grown.add(cell)
    assert links(both, "GROW_DIAG_FINAL_AND") == grown


@given(posteriors(), st.sampled_from(["INTERSECTION", "UNION", "AVERAGE"]))
def test_swapping_the_sides_mirrors_the_links(both, how):
    assert links(both.swapped(), how) == {(j, i) for i, j in links(both, how)}
    assert links(both.swapped(), "FORWARD") == {(j, i) for i, j in links(both, "REVERSE")}


def test_methods_are_merged_by_their_mean_and_keep_their_warnings():
    warning = ResultWarning(WarningCode.UNKNOWN_INPUT, "check", (0, 1))
    first = Posteriors(np.array([[1.0]]), np.array([[0.5]]), (warning,))
    merged = mean([first, Posteriors(np.array([[0.5]]), np.array([[0.0]]))])
    assert (merged.forward.item(), merged.reverse.item()) == (0.75, 0.25)
    [swapped] = merged.swapped().warnings
    assert (swapped.source_span, swapped.target_span) == (None, (0, 1))
