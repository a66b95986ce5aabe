"""Moves a sentence's tags to the words of its translation that are linked to theirs."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from wordferry.base.boundaries import is_unspaced
from wordferry.base.results import Segment, Span
from wordferry.text.flow import Mark, Role
from wordferry.translate.links import Links

_SAME_WORD = 0.3  # added to the link between two words that are spelled alike
_TOLL = 0.02  # on each word in a pair, so that a word with no link stays out of a short one
_LEAST_LINK = 0.02


@dataclass(frozen=True, slots=True)
class Placed:
    marks: list[tuple[int, Mark]]  # each with its offset in the translation, in order
    emptied: list[Mark]  # opening tags whose words the translation has no room for


@dataclass(slots=True)
class _Node:
    """A mark that stands alone, or a pair with what is inside it."""

    first: Mark
    last: Mark | None = None
    children: list["_Node"] = field(default_factory=list)


def place(
    marks: Sequence[Mark], source: Segment, target: Segment, links: Links, kept: Sequence[Span] = ()
) -> Placed:
    """A mark's `at` is an offset in the source, and its `partner` an index in `marks`.

    Pairs keep their nesting and may change places. A tag without a partner keeps its order
    with every other tag. Gaps keep their order among themselves. `kept` are the target's stand-ins.
    """
    placer = _Placer(source, target, links, kept)
    tags = [(index, mark) for index, mark in enumerate(marks) if mark.role is not Role.GAP]
    low, stack = 0, [_Node(Mark(0, Role.OPEN, ""))]
    for index, mark in tags:
        if mark.role is Role.POINT:
            stack[-1].children.append(_Node(mark))
        elif mark.partner is None:
            cut = placer.cut(mark, low, len(target.spans))
            placer.arrange(stack[0].children, low, cut)
            placer.put(mark, cut)
            low, stack[0].children = cut, []
        elif mark.partner > index:
            stack.append(_Node(mark))
            stack[-2].children.append(stack[-1])
        else:
            stack.pop().last = mark
    placer.arrange(stack[0].children, low, len(target.spans))
    gaps = list(placer.gaps([mark for mark in marks if mark.role is Role.GAP]))
    return Placed(sorted([*placer.placed, *gaps], key=lambda entry: entry[0]), placer.emptied)


class _Placer:
    """A cut is a number of target words; a range of words runs from one cut to another."""

    def __init__(
        self, source: Segment, target: Segment, links: Links, kept: Sequence[Span]
    ) -> None:
        self.placed: list[tuple[int, Mark]] = []
        self.emptied: list[Mark] = []
        self._source, self._target, self._kept = source, target, {*kept}
        self._starts = [start for start, _ in source.spans]
        theirs, numbers = target.words(), dict[str, int]()
        self._wordy = np.array([w.isalnum() or any(map(str.isalnum, w)) for w in theirs], bool)
        rows = np.array([numbers.setdefault(word, len(numbers)) for word in source.words()], int)
        alike = rows[:, None] == np.array([numbers.get(word, -1) for word in theirs], int)
        self._twins = alike & (alike.sum(axis=0) == 1) & (alike.sum(axis=1, keepdims=True) == 1)
        links = links * (1 + alike) + _SAME_WORD * self._twins
        # [k, target word]: its links to the first k source words.
        self._before = np.zeros((len(links) + 1, len(theirs)))
        links.cumsum(axis=0, dtype=np.float64, out=self._before[1:])

    def put(self, mark: Mark, cut: int) -> None:
        """Puts a mark after the word before the cut, or before the next, as in the source."""
        spans = self._target.spans
        after_word = self._source.text[mark.at - 1 : mark.at].strip()
        leans_left = mark.role is Role.CLOSE or (mark.role is Role.POINT and after_word)
        left = cut == len(spans) or (leans_left and cut)
        offset = spans[cut - 1][1] if left else spans[cut][0]
        self.placed.append((max(offset, self.placed[-1][0] if self.placed else 0), mark))

    def cut(self, mark: Mark, low: int, high: int) -> int:
        """The cut that the fewest links cross. A tag that touches one word follows that word."""
        words = bisect_left(self._starts, mark.at)
        if words in (0, len(self._starts)):
            return high if words else low
        around = self._source.text[mark.at - 1 : mark.at + 1]
        if mark.role is Role.POINT and around[0].isalnum() != around[1].isalnum():
            word = words - around[0].isalnum()
            own = (self._before[word + 1] - self._before[word])[low:high]
            if len(own) and own.max() > 0.5:
                return low + int(own.argmax()) + around[0].isalnum()
        return low + int(self._gains(words)[low : high + 1].argmax())

    def arrange(self, nodes: Sequence[_Node], low: int, high: int) -> None:
        """Places siblings in a range. It has its own stack, since tags can nest deeply."""
        todo: list[tuple[_Node, int, int] | tuple[Mark, int]] = [
            *reversed(self._ranges(nodes, low, high))
        ]
        while todo:
            match todo.pop():
                case (Mark() as mark, int() as cut):
                    self.put(mark, cut)
                case (_Node() as node, int() as start, int() as end):
                    self.put(node.first, start)
                    if node.last:
                        todo.append((node.last, end))
                        todo += reversed(self._ranges(node.children, start, end))

    def gaps(self, marks: Sequence[Mark]) -> Iterator[tuple[int, Mark]]:
        """Each takes a space of the translation; those that find none go at its end."""
        spans = self._target.spans
        spaces = [cut for cut in range(1, len(spans)) if spans[cut - 1][1] < spans[cut][0]]
        if is_unspaced(self._target.text):  # a line may break before any word
            spaces = [cut for cut in range(1, len(spans)) if self._wordy[cut]]
        first = 0
        for index, mark in enumerate(marks):
            free = spaces[first : max(first + 1, len(spaces) - (len(marks) - index - 1))]
            if not free:
                yield len(self._target.text), mark
                continue
            first += int(self._gains(bisect_left(self._starts, mark.at))[free].argmax()) + 1
            yield spans[spaces[first - 1] - 1][1], mark

    def _gains(self, words: int) -> NDArray[np.float64]:
        """For each cut: how well it parts the links of the first source words from the others."""
        lean = 2 * self._before[words] - self._before[-1]
        return np.concatenate([[0], lean.cumsum()])

    def _ranges(self, nodes: Sequence[_Node], low: int, high: int) -> list[tuple[_Node, int, int]]:
        """Gives each pair the free words that are linked to its own, the shortest pair first."""
        free = np.zeros(len(self._target.spans), bool)
        free[low:high] = True
        inner = np.zeros(len(free) + 1, bool)  # the cuts inside a pair
        ranges: dict[int, Span] = {}
        words = {
            index: (
                bisect_left(self._starts, node.first.at),
                bisect_left(self._starts, node.last.at),
            )
            for index, node in enumerate(nodes)
            if node.last
        }
        for index, (first, last) in sorted(
            words.items(), key=lambda document: document[1][1] - document[1][0]
        ):
            if first == last:
                continue
            found = self._best_range(first, last, free) or self._taken(first, last, ranges, words)
            if found:
                ranges[index] = found
                free[slice(*found)] = False
            else:
                self.emptied.append(nodes[index].first)
        for start, end in ranges.values():
            inner[start + 1 : end] = True
        for index, node in enumerate(nodes):
            if index not in ranges:
                cut = self.cut(node.first, low, high)
                cut += int(inner[cut:].argmin())
                ranges[index] = (cut, cut)
        return [
            (nodes[index], *ranges[index]) for index in sorted(ranges, key=lambda i: (ranges[i], i))
        ]

    def _best_range(self, first: int, last: int, free: NDArray[np.bool_]) -> Span | None:
        if last - first == 1:  # 1<sup>st</sup> must not become <sup>1</sup>.
            free = free & (self._twins[first] | ~self._twins.any(axis=0))
            for twin in np.flatnonzero(free & self._twins[first]).tolist():
                if self._target.spans[twin] in self._kept:  # it takes no article in with it
                    return twin, twin + 1
        if not free.any():
            return None
        own = self._before[last] - self._before[first]
        toll = _TOLL if 2 * (last - first) < len(self._starts) else -_TOLL
        gains = np.where(free, 2 * own - self._before[-1] - toll, -1e4)
        sums = np.concatenate([[0], gains.cumsum()])
        rises = sums - np.minimum.accumulate(sums)
        end = int(rises.argmax())
        if any(self._source.text[start].isalnum() for start in self._starts[first:last]):
            free = free & self._wordy  # a link around a lone comma is as good as empty
        if rises[end] > 0 and free[(start := int(sums[:end].argmin())) : end].any():
            return start, end
        word = int(np.where(free, own, -1).argmax())  # it shares a word, such as a compound
        return (word, word + 1) if free[word] and own[word] > _LEAST_LINK else None

    def _taken(
        self, first: int, last: int, ranges: dict[int, Span], words: dict[int, Span]
    ) -> Span | None:
        """Takes a pair's likeliest word from a sibling that has others. Changes `ranges`."""
        own = self._before[last] - self._before[first]
        word = int(np.where(self._wordy, own, -1).argmax())
        for index, (start, end) in ranges.items():
            if start <= word < end and own[word] > _LEAST_LINK:
                theirs = self._before[words[index][1]] - self._before[words[index][0]]
                sides = [(start, word), (word + 1, end)]
                if sides := [side for side in sides if self._wordy[slice(*side)].any()]:
                    ranges[index] = max(sides, key=lambda side: theirs[slice(*side)].sum())
                    return word, word + 1
        return None
