"""Draws every head's attention: for each kind, a grid with layers down and heads across."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import PowerNorm

from wordferry.engine.graph import Array
from wordferry.report.plots.output import figure, label

_CELL, _WIDEST = 0.13, 48.0  # inches
_HEADROOM = 1.9
_MOST_LABELS = 400  # along one edge


@dataclass(frozen=True, slots=True)
class Heads:
    title: str
    weights: Array  # [layer, head, query, key]
    queries: Sequence[str]
    keys: Sequence[str]


def plot_attention(path: Path, title: str, kinds: Sequence[Heads]) -> None:
    mosaics = [_mosaic(kind.weights) for kind in kinds]
    cell = min(_CELL, _WIDEST / max(max(mosaic.shape) for mosaic in mosaics))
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
    axes.set(frame_on=False, xticks=[], yticks=[])
    layers, heads = kind.weights.shape[:2]
    step = math.ceil(max(mosaic.shape) / _MOST_LABELS)
    size = min(8, 0.8 * points * step)
    for head in range(heads):
        start = head * (len(kind.keys) + 1)
        for column, key in list(enumerate(kind.keys, start))[::step]:
            axes.text(column, -1, label(key, 16), size=size, rotation=90, ha="center", va="bottom")
        axes.text(start + len(kind.keys) / 2, len(mosaic), f"head {head}", ha="center", va="top")
    for layer in range(layers):
        start = layer * (len(kind.queries) + 1)
        for row, query in list(enumerate(kind.queries, start))[::step]:
            axes.text(-1, row, label(query, 16), size=size, ha="right", va="center")
        middle = start + len(kind.queries) / 2
        axes.text(mosaic.shape[1], middle, f"layer {layer}", rotation=270, va="center")
    axes.set_title(kind.title, loc="left", pad=80, size=13, weight="bold")
    inches = points / 72 * np.array(mosaic.shape)
    bar = axes.inset_axes((1 + 0.5 / inches[1], 0, 0.12 / inches[1], min(1, 2 / inches[0])))
    axes.figure.colorbar(image, cax=bar, ticks=[0, 0.1, 0.5, 1])
