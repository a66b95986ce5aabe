"""The probability of each link given a sentence pair, under Model 2 or the HMM.

Each function works on one direction. A grid is [generated word, given word]; it comes in holding
P(generated | given), and leaves holding the probability that the two are linked. What a row then
lacks of 1 belongs to NULL.

No vectorised loop both writes an array and sums. It would fall back to scalar code where two arrays
happen to lie close in memory, and so sum in another order.
"""

import math

import numpy as np

from wordferry.engine.graph import Array
from wordferry.models.statistical.compiled import compiled

JUMPS = 32  # the HMM weighs jumps from -15 to +16; a constant lets the loops over them vectorise
BACKWARD_JUMPS = 15
_NEGLIGIBLE = 1e-4  # a place less likely than this adds nothing to the counts of jumps
# A vector of statistics holds the HMM's count of each jump, and then these.
SCATTERED, DISTANCE, EXPECTED_DISTANCE, DISTANCE_VARIANCE, LOG_LIKELIHOOD, STATISTICS = range(
    JUMPS, JUMPS + 6
)


@compiled
def infer(
    cells: Array,
    transposed: bool,
    given_starts: Array,
    generated_starts: Array,
    nulls: Array,
    null: float,
    tension: float,
    jumps: Array,
    scatter: float,
) -> Array:
    """Works through the pairs' grids, which lie end to end in `cells`. Returns their statistics."""
    statistics = np.zeros(STATISTICS)
    start = 0
    for pair in range(len(given_starts) - 1):
        given = given_starts[pair + 1] - given_starts[pair]
        from_null = nulls[generated_starts[pair] : generated_starts[pair + 1]]
        generated = len(from_null)
        stored = cells[start : start + given * generated]
        start += len(stored)
        if len(stored) == 0:
            continue
        if transposed:
            grid = np.empty((generated, given), np.float32)
            _transpose(stored.reshape(given, generated), grid)
        else:
            grid = stored.reshape(generated, given)
        if len(jumps):
            _hmm(grid, from_null, np.float32(null), jumps, np.float32(scatter), statistics)
        else:
            _diagonal(grid, from_null, null, tension, statistics)
        if transposed:
            _transpose(grid, stored.reshape(given, generated))
    return statistics


@compiled
def _transpose(grid: Array, into: Array) -> None:
    for row in range(into.shape[0]):
        for column in range(into.shape[1]):
            into[row, column] = grid[column, row]


@compiled
def _diagonal(grid: Array, nulls: Array, null: float, tension: float, statistics: Array) -> None:
    """Model 2 as fast_align has it: a link's prior falls as exp(-tension × its distance)."""
    generated, given = grid.shape
    places, rising, falling = np.empty(given), np.empty(given), np.empty(given)
    for i in range(given):
        places[i] = (i + 0.5) / given
        rising[i] = math.exp(tension * places[i])
        falling[i] = 1 / rising[i]
    for j in range(generated):
        place = (j + 0.5) / generated
        rise = math.exp(tension * place)
        fall = 1 / rise
        priors = mean = square = linked = observed = 0.0
        for i in range(given):
            grid[j, i] *= min(rise * falling[i], fall * rising[i])
        for i in range(given):
            prior, distance = min(rise * falling[i], fall * rising[i]), abs(place - places[i])
            priors += prior
            mean += prior * distance
            square += prior * distance * distance
            linked += grid[j, i]
            observed += grid[j, i] * distance
        total = null * nulls[j] + (1 - null) * linked / priors
        scale = (1 - null) / priors / total
        for i in range(given):
            grid[j, i] *= scale
        mean /= priors
        statistics[DISTANCE] += observed * scale
        statistics[EXPECTED_DISTANCE] += linked * scale * mean
        statistics[DISTANCE_VARIANCE] += linked * scale * (square / priors - mean * mean)
        statistics[LOG_LIKELIHOOD] += math.log(total)


@compiled
def _hmm(
    grid: Array,
    nulls: Array,
    null: np.float32,
    jumps: Array,
    scatter: np.float32,
    statistics: Array,
) -> None:
    """Forward-backward. The state is the place of the last link, which NULL leaves as it is.

    Place 0 is the start, the given words follow, and the path ends by going to the place after
    them. A step jumps, or with probability `scatter` goes anywhere, so the cost is linear in the
    number of cells.
    """
    generated, given = grid.shape
    zero, one = np.float32(0), np.float32(1)
    anywhere = (one - null) * scatter / np.float32(given + 1)
    backwards = jumps[::-1].copy()
    width = (given + 2 + 7) // 8 * 8  # whole vectors
    reached = np.empty(width, np.float32)
    # Padded so that the JUMPS cells from index p on are those that place p can jump to or from.
    ahead, behind = np.zeros(width + JUMPS, np.float32), np.zeros(width + JUMPS, np.float32)
    # Unsigned, or Numba checks each index for a minus sign and nothing vectorises.
    ahead_pad, behind_pad = np.uint64(BACKWARD_JUMPS), np.uint64(JUMPS - 1 - BACKWARD_JUMPS)
    first, places = np.uint64(1), np.uint64(given + 1)

    ahead[BACKWARD_JUMPS + 1 : BACKWARD_JUMPS + given + 2] = 1
    _correlate(jumps, ahead, reached)
    ahead[:] = 0
    leaving = np.empty(given + 1, np.float32)  # scales a place's jumps to probabilities
    for p in range(places):
        leaving[p] = (one - null) * (one - scatter) / reached[p]

    states = np.zeros((generated + 1, given + 1), np.float32)  # before each word; sums to 1
    arrivals = np.empty((generated, given), np.float32)
    scales = np.empty(generated, np.float32)
    states[0, 0] = 1
    for j in range(generated + 1):
        for p in range(places):
            behind[behind_pad + p] = states[j, p] * leaving[p]
        _correlate(backwards, behind, reached)
        if j == generated:
            break
        stay = total = null * nulls[j]
        for i in range(given):
            arrivals[j, i] = reached[i + 1] + anywhere
        for i in range(given):
            total += arrivals[j, i] * grid[j, i]
        scales[j] = scale = one / total
        states[j + 1, 0] = states[j, 0] * stay * scale
        for i in range(given):
            states[j + 1, i + 1] = (states[j, i + 1] * stay + arrivals[j, i] * grid[j, i]) * scale
        statistics[LOG_LIKELIHOOD] += math.log(total)
    ending = reached[places] + anywhere
    statistics[LOG_LIKELIHOOD] += math.log(ending)

    future = np.zeros(given + 1, np.float32)  # the rest of the sentence, from each place
    counts = np.zeros(JUMPS, np.float32)
    ahead[ahead_pad + places] = onward = one / ending
    stay = zero
    for j in range(generated, -1, -1):
        statistics[SCATTERED] += anywhere * onward
        _correlate(jumps, ahead, reached)
        for p in range(places):
            future[p] = leaving[p] * reached[p] + anywhere * onward + stay * future[p]
        for p in range(places):
            if states[j, p] * future[p] > _NEGLIGIBLE:
                weight = states[j, p] * leaving[p]
                for jump in range(np.uint64(len(jumps))):
                    counts[jump] += weight * ahead[p + jump]
        if j == 0:
            break
        ahead[ahead_pad + places] = onward = zero
        stay, scale = null * nulls[j - 1] * scales[j - 1], scales[j - 1]
        for i in range(np.uint64(given)):
            ahead[ahead_pad + first + i] = rest = grid[j - 1, i] * future[first + i] * scale
            grid[j - 1, i] = arrivals[j - 1, i] * rest
        for i in range(np.uint64(given)):
            onward += ahead[ahead_pad + first + i]
    for jump in range(JUMPS):
        statistics[jump] += counts[jump] * jumps[jump]


@compiled
def _correlate(weights: Array, padded: Array, into: Array) -> None:
    for place in range(np.uint64(len(into))):
        total = np.float32(0)
        for jump in range(np.uint64(JUMPS)):
            total += weights[jump] * padded[place + jump]
        into[place] = total
