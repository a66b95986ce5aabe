"""Draws attention: one map, or for each kind a grid with layers down and heads across."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import PowerNorm

from wordferry.engine.graph import Array
from wordferry.report.plots.output import figure, label

_CELL, _LONE_CELL, _WIDEST = 0.13, 0.36, 48.0  # inches
_HEADROOM = 1.9
_MOST_LABELS = 400  # along one edge


@dataclass(frozen=True, slots=True)
class Heads:
    title: str
    weights: Array  # [layer, head, query, key]
    queries: Sequence[str]
    keys: Sequence[str]
    sides: tuple[str, str]  # what the queries and the keys are
    layers: Sequence[int] = ()  # their numbers; none for a mean
    heads: Sequence[int] = ()


def plot_attention(path: Path, title: str, kinds: Sequence[Heads]) -> None:
    mosaics = [_mosaic(kind.weights) for kind in kinds]
    lone = all(kind.weights.shape[:2] == (1, 1) for kind in kinds)
    cell = min(
        _LONE_CELL if lone else _CELL, _WIDEST / max(max(mosaic.shape) for mosaic in mosaics)
    )
    width = cell * max(mosaic.shape[1] for mosaic in mosaics)
    height = sum(cell * len(mosaic) + _HEADROOM for mosaic in mosaics)
    labels = [token for kind in kinds for token in (*kind.queries, *kind.keys)]
    with figure(path, label(title, 200), (width, height), labels) as drawn:
        top = height
        for kind, mosaic in zip(kinds, mosaics, strict=True):
            top -= _HEADROOM + cell * len(mosaic)
            box = (0.0, top / height, cell * mosaic.shape[1] / width, cell * len(mosaic) / height)
            _draw(drawn.add_axes(box), kind, mosaic, 72 * cell)


def _mosaic(weights: Array) -> Array:
    """One image of all the heads, with a blank cell between neighbours."""
    padded = np.pad(weights, [(0, 0), (0, 0), (0, 1), (0, 1)], constant_values=np.nan)
    layers, heads, rows, columns = padded.shape
    return padded.transpose(0, 2, 1, 3).reshape(layers * rows, heads * columns)[:-1, :-1]


def _draw(axes: Axes, kind: Heads, mosaic: Array, points: float) -> None:
    # The square root keeps the spread-out heads visible beside the sharp ones.
    image = axes.imshow(mosaic, cmap="viridis", norm=PowerNorm(0.5, 0, 1), interpolation="none")
    step = math.ceil(max(mosaic.shape) / _MOST_LABELS)
    for axis, tokens, count, side in zip(
        (axes.yaxis, axes.xaxis),
        (kind.queries, kind.keys),
        kind.weights.shape,
        kind.sides,
        strict=False,
    ):
        places = [
            n * (len(tokens) + 1) + at for n in range(count) for at in range(0, len(tokens), step)
        ]
        axis.set_ticks(places, [label(token, 16) for token in tokens[::step]] * count)
        axis.set_label_text(side)
    axes.tick_params(length=0, labelsize=min(11, 0.8 * points * step))
    axes.tick_params("x", labelrotation=90, labeltop=True, labelbottom=False)
    axes.xaxis.set_label_position("top")
    axes.set(frame_on=False)
    for index, head in enumerate(kind.heads):
        middle = index * (len(kind.keys) + 1) + (len(kind.keys) - 1) / 2
        axes.text(middle, len(mosaic), f"head {head}", ha="center", va="top")
    for index, layer in enumerate(kind.layers):
        middle = index * (len(kind.queries) + 1) + (len(kind.queries) - 1) / 2
        axes.text(mosaic.shape[1] - 0.3, middle, f"layer {layer}", rotation=270, va="center")
    axes.set_title(kind.title, loc="left", size=13, weight="bold")
    inches = points / 72 * np.array(mosaic.shape)
    bar = axes.inset_axes((1 + 0.5 / inches[1], 0, 0.12 / inches[1], min(1, 2 / inches[0])))
    axes.figure.colorbar(image, cax=bar, ticks=[0, 0.1, 0.5, 1])
