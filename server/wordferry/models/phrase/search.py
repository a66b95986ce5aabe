"""The stack search of Koehn, Och and Marcu, and the walk through the language model that it makes.

Stack k has the hypotheses that have translated k source words. A phrase may start at most `limit`
words from the end of the last one, and must end near enough to jump back to the first gap.
"""

import heapq
from typing import NamedTuple

import numpy as np

from wordferry.engine.graph import Array
from wordferry.models.phrase.ngrams import Automaton
from wordferry.models.statistical.compiled import compiled

IMPOSSIBLE = -1e30
_BITS = 62  # of a coverage, counted from its first gap

# A hypothesis: its score with and without the future's estimate, and all that its future depends
# on: its first gap, the words covered from there, its last phrase's end, and the n-gram state.
_Node = tuple[float, float, tuple[int, int, int, int]]
_Arc = tuple[int, int, int, float]  # from, to, option, score


class Options(NamedTuple):
    """The phrase pairs for one sentence. Those of one span are neighbours, the best first."""

    ranges: Array  # [start, length - 1, 2]: the span's first option, and the one after its last
    words: Array  # [option, position]: the language model's ids, padded with -1
    scores: Array  # weighted, without the language model and the distortion
    estimates: Array  # with the language model's score of the phrase alone


class Search(NamedTuple):
    language_weight: float
    distortion_weight: float
    limit: int
    stack_size: int
    margin: float  # the most that a phrase's context is expected to add to its estimate


@compiled
def _advance(model: Automaton, state: int, word: int) -> tuple[float, int]:
    """ln P(word | state), and the next state."""
    score = 0.0
    while state:
        low, high = model.first_children[state], model.first_children[state + 1]
        while low < high:
            middle = (low + high) >> 1
            if model.words[middle] < word:
                low = middle + 1
            elif model.words[middle] > word:
                high = middle
            else:
                return score + model.scores[middle], model.states[middle]
        score += model.backoffs[state]
        state = model.suffixes[state]
    return score + model.scores[word + 1], model.states[word + 1]


@compiled
def language_scores(model: Automaton, state: int, rows: Array) -> Array:
    """ln P of each word of each row, which begins in `state`. The padding gets 0."""
    scores = np.zeros(rows.shape)
    for row in range(rows.shape[0]):
        now = state
        for position in range(rows.shape[1]):
            if rows[row, position] >= 0:
                scores[row, position], now = _advance(model, now, rows[row, position])
    return scores


@compiled
def _futures(options: Options) -> Array:
    """[start, end]: the best estimate for translating those words."""
    count, longest, _ = options.ranges.shape
    futures = np.zeros((count + 1, count + 1))
    for end in range(1, count + 1):
        for start in range(end - 1, -1, -1):
            best = IMPOSSIBLE
            for length in range(1, min(longest, end - start) + 1):
                first = options.ranges[start, length - 1, 0]
                if first < options.ranges[start, length - 1, 1]:
                    best = max(best, options.estimates[first] + futures[start + length, end])
            futures[start, end] = best
    return futures


@compiled
def _future(futures: Array, gap: int, covered: int) -> float:
    total, start = 0.0, gap
    while covered:
        if covered & 1:
            total += futures[start, gap]
            start = gap + 1
        covered >>= 1
        gap += 1
    return float(total + futures[start, len(futures) - 1])


@compiled
def _cover(gap: int, covered: int, start: int, end: int) -> tuple[int, int]:
    """The first gap and the coverage after a span, or a gap of -1 if it is not free."""
    length = min(end - start, _BITS)
    span = ((1 << length) - 1) << (start - gap)
    if covered & span:
        return -1, 0
    gap, covered = (end, covered >> length) if start == gap else (gap, covered | span)
    while covered & 1:
        gap, covered = gap + 1, covered >> 1
    return gap, covered


@compiled
def _write(model: Automaton, state: int, words: Array, row: int, last: bool) -> tuple[float, int]:
    """ln P of a row of words, and of the sentence's end if it is the last; and the next state."""
    total = 0.0
    for position in range(words.shape[1]):
        if words[row, position] < 0:
            break
        score, state = _advance(model, state, words[row, position])
        total += score
    if last:
        return total + _advance(model, state, model.end)[0], 0
    return total, state


@compiled
def _expand(
    options: Options,
    model: Automaton,
    how: Search,
    futures: Array,
    nodes: list[_Node],
    stacks: list[int],
) -> tuple[list[_Node], list[_Arc]]:
    """The next stack's hypotheses, recombined, and the arcs into them.

    It passes over those that `stack_size` others are known to beat.
    """
    count, longest, _ = options.ranges.shape
    stack = len(stacks) - 1
    final = stack == count
    new, arcs, numbers = nodes[:0], [(0, 0, 0, 0.0)][:0], {(0, 0, 0, 0): 0}  # typed by example
    numbers.clear()
    leaders, worst = [0.0][:0], IMPOSSIBLE / 2  # a heap of totals, and the least that can stay
    for length in range(1, min(longest, stack) + 1):
        for node in range(stacks[stack - length], stacks[stack - length + 1]):
            _, best, (gap, covered, last, state) = nodes[node]
            for start in range(gap, min(last + how.limit, count - length) + 1):
                end = start + length
                if start > gap and end - gap > how.limit:
                    break
                first = options.ranges[start, length - 1, 0]
                stop = options.ranges[start, length - 1, 1]
                next_gap, now = _cover(gap, covered, start, end)
                if first == stop or next_gap < 0:
                    continue
                before = best + how.distortion_weight * abs(start - last)
                ahead = _future(futures, next_gap, now)
                ahead += 0.0 if final else how.distortion_weight * abs(end - next_gap)
                for option in range(first, stop):
                    if before + options.estimates[option] + how.margin + ahead < worst:
                        break
                    language, after = _write(model, state, options.words, option, final)
                    score = before + options.scores[option] + how.language_weight * language
                    if score + ahead < worst:
                        continue
                    key = (next_gap, now, count if final else end, after)
                    number = numbers.setdefault(key, len(new))
                    if number == len(new):
                        new.append((score + ahead, score, key))
                        heapq.heappush(leaders, score + ahead)
                        if len(leaders) > how.stack_size:
                            worst = heapq.heappop(leaders)
                    elif score > new[number][1]:
                        new[number] = (score + ahead, score, key)
                    arcs.append((node, number, option, score))
    return new, arcs


@compiled
def search(options: Options, model: Automaton, how: Search) -> tuple[Array, Array, Array]:
    """Returns the lattice: its arcs as (from, to, option), their scores, and each node's best.

    Node 0 is the start and the last is the goal. An arc's score is that of the best path with it.
    """
    futures = _futures(options)
    nodes, stacks = [(0.0, 0.0, (0, 0, 0, model.start))], [0, 1]  # where each begins in `nodes`
    arcs, scores = [(0, 0, 0)][:0], [0.0][:0]
    for _ in range(len(options.ranges)):
        new, new_arcs = _expand(options, model, how, futures, nodes, stacks)
        places = np.zeros(len(new), np.int64)
        ranked = [(-new[number][0], number) for number in range(len(new))]
        heapq.heapify(ranked)
        for _ in range(min(len(new), how.stack_size)):
            number = heapq.heappop(ranked)[1]
            places[number] = len(nodes)
            nodes.append(new[number])
        stacks.append(len(nodes))
        for node, number, option, score in new_arcs:
            if places[number]:
                arcs.append((node, places[number], option))
                scores.append(score)
    return np.array(arcs), np.array(scores), np.array([node[1] for node in nodes])
