"""The inputs and outputs that every family's step graph has, from feeds and into scores."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate, chain, islice

import numpy as np

from wordferry.engine.graph import Array
from wordferry.engine.step import Feed, Scores


def search_inputs(batch: Sequence[Feed]) -> dict[str, Array]:
    starts = _starts(batch)
    banned: defaultdict[int, list[int]] = defaultdict(list)
    probes: list[tuple[int, int]] = []
    observed_rows = []
    for feed, start in zip(batch, starts, strict=False):
        for row, token in feed.banned:
            banned[start + row].append(token)
        for row, token in feed.probes:
            probes.append((start + row, token))
        if feed.heads:
            observed_rows.append(start)
    shape = (starts[-1], max(map(len, banned.values()), default=0))
    penalized, penalties = np.zeros(shape, np.int64), np.zeros(shape, np.float32)
    for row, tokens in banned.items():
        penalized[row, : len(tokens)] = tokens
        penalties[row, : len(tokens)] = -np.inf
    return {
        "tokens": np.fromiter(chain.from_iterable(feed.tokens for feed in batch), np.int64),
        "candidates": np.zeros(max(1, *(feed.candidates for feed in batch)), np.int64),
        "penalized": penalized,
        "penalties": penalties,
        "probes": np.array(probes, np.int64).reshape(-1, 2),
        "observed_rows": np.array(observed_rows, np.int64),
    }


def empty_outputs(inputs: dict[str, Array]) -> dict[str, Array]:
    shape = (len(inputs["tokens"]), len(inputs["candidates"]))
    return {
        "best_tokens": np.empty(shape, np.int64),
        "best_scores": np.empty(shape, np.float32),
        "probe_scores": np.empty(len(inputs["probes"]), np.float32),
    }


def read_scores(
    batch: Iterable[Feed], outputs: dict[str, Array], attention: Iterator[Array]
) -> list[Scores]:
    """`attention` has an array for each feed that names heads."""
    tokens, scores = outputs["best_tokens"].tolist(), outputs["best_scores"].tolist()
    probes, results, end = iter(outputs["probe_scores"].tolist()), [], 0
    for feed in batch:
        start, end = end, end + len(feed.tokens) + len(feed.following)
        results.append(answer := Scores(tokens[start:end], scores[start:end]))
        if feed.probes:
            answer.probes = [*islice(probes, len(feed.probes))]
        if feed.heads:
            answer.attention = next(attention)
    return results


def _starts(batch: Sequence[Feed]) -> list[int]:
    return list(accumulate((len(feed.tokens) for feed in batch), initial=0))
