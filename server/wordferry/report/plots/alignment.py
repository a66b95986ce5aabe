"""Draws alignments as heat maps: source words down, target words across, a dot for each link."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes

from wordferry.report.plots.output import figure, label
from wordferry.v1.alignment_pb2 import Alignment

_CELL, _LARGEST = 0.32, 30.0  # inches
_MOST_LABELS = 300
_LETTER = 0.09  # inches that a label takes for each character


def plot_alignments(path: Path, alignments: Sequence[tuple[str, Alignment]]) -> None:
    """Each comes with its caption, has its soft matrix, and has words on both sides."""
    panels = [_Panel(caption, alignment) for caption, alignment in alignments]
    width = max(panel.width for panel in panels)
    height = sum(panel.height + panel.headroom for panel in panels)
    labels = [word for panel in panels for word in (*panel.rows, *panel.columns)]
    with figure(path, "Word alignment", (width, height), labels) as drawn:
        top = height
        for panel in panels:
            top -= panel.headroom + panel.height
            box = (0.0, top / height, panel.width / width, panel.height / height)
            panel.draw(drawn.add_axes(box))


class _Panel:
    def __init__(self, caption: str, alignment: Alignment) -> None:
        self._caption = caption
        self._alignment = alignment
        self.rows = [label(word.text) for word in alignment.source_words]
        self.columns = [label(word.text) for word in alignment.target_words]
        self._cell = min(_CELL, _LARGEST / max(len(self.rows), len(self.columns)))
        self.width, self.height = self._cell * len(self.columns), self._cell * len(self.rows)
        self.headroom = 0.7 + _LETTER * max(map(len, self.columns))

    def draw(self, axes: Axes) -> None:
        matrix = np.array(self._alignment.soft_matrix).reshape(len(self.rows), len(self.columns))
        image = axes.imshow(matrix, cmap="Blues", vmin=0, vmax=1, interpolation="none")
        links, points = self._alignment.links, 72 * self._cell
        axes.scatter(
            [link.target_index for link in links],
            [link.source_index for link in links],
            s=(0.35 * points) ** 2,
            color="orange",
            linewidths=0,
        )
        step = math.ceil(max(matrix.shape) / _MOST_LABELS)
        size = min(11, 0.8 * points * step)
        axes.xaxis.tick_top()
        axes.set_xticks(
            range(0, len(self.columns), step), self.columns[::step], size=size, rotation=90
        )
        axes.set_yticks(range(0, len(self.rows), step), self.rows[::step], size=size)
        axes.tick_params(length=0)
        axes.set_title(self._caption, loc="left", size=9, color="dimgray")
        bar = axes.inset_axes((1 + 0.12 / self.width, 0, 0.1 / self.width, min(1, 2 / self.height)))
        axes.figure.colorbar(image, cax=bar, ticks=[0, 1]).set_label("confidence", size=8)
        bar.tick_params(labelsize=8)
