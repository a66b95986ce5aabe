"""Pairs the items of a source's list with those of its translation, which have no names to go by.

The record lies between the two: it has each item's source and translation as they last were.
"""

from collections import Counter, defaultdict, deque
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from wordferry.base.threads import checkpoint
from wordferry.text.documents.catalogues.entries import Entry
from wordferry.text.documents.catalogues.record import Note, digest

EXTRA = "+"  # starts the name of the note on an item that only the target has

Marks = tuple[str, ...]  # the digests of all the values in an item


@dataclass(slots=True)
class Pairing:
    partners: dict[Entry, Entry] = field(default_factory=dict)  # by the source's entry
    notes: dict[Entry, Note] = field(default_factory=dict)  # by the target's
    moved: set[Entry] = field(default_factory=set)  # those that must go to another place


def pair_items(
    wanted: Sequence[Entry], found: Sequence[Entry], notes: Mapping[str, Note]
) -> Pairing | None:
    """None if the two differ in length, and nothing tells where."""
    numbered = {int(n): note for n, note in notes.items() if n.isdecimal() and len(n) < 7}
    if not numbered:
        same = len(wanted) == len(found) or not found
        return Pairing(dict(zip(wanted, found, strict=False))) if same else None
    size = min(max(numbered) + 1, len(notes) + len(wanted) + len(found))
    known = [numbered.get(index) or Note() for index in range(size)]
    every = [*known, *(note for name, note in notes.items() if name.startswith(EXTRA))]
    was = _match([source_marks(item) for item in wanted], [noted_marks(n) for n in known])
    now = _match(
        [tuple(sorted(leaf.translation for leaf in note.leaves())) for note in every],
        [tuple(sorted(digest(leaf.standing) for leaf in item.leaves())) for item in found],
    )
    pairing = Pairing(notes={found[place]: every[index] for index, place in now.items()})
    latest, place = -1, -1
    for index, item in enumerate(wanted):
        if was.get(index) in now:
            pairing.partners[item] = partner = found[place := now[was[index]]]
            if was[index] < latest:
                pairing.moved.add(partner)
            latest = max(latest, was[index])
        elif place + 1 < len(found) and found[place + 1] not in pairing.notes:
            # A person has put its translation in already.
            pairing.partners[item] = partner = found[place := place + 1]
            pairing.notes[partner] = Note()
    return pairing


def source_marks(entry: Entry) -> Marks:
    return tuple(sorted(digest(leaf.text) for leaf in entry.leaves()))


def noted_marks(note: Note) -> Marks:
    return tuple(sorted(leaf.source for leaf in note.leaves() if leaf.source))


def _match(left: Sequence[Marks], right: Sequence[Marks]) -> dict[int, int]:
    """Equal items first; then those that alone share a value; then each with its neighbour's."""
    pairs: dict[int, int] = {}
    shortest = min(len(left), len(right))
    head = next((i for i in range(shortest) if left[i] != right[i]), shortest)
    tail = next((i for i in range(shortest - head) if left[~i] != right[~i]), shortest - head)
    pairs |= {i: i for i in range(head)}
    pairs |= {len(left) + ~i: len(right) + ~i for i in range(tail)}
    equal: defaultdict[Marks, deque[int]] = defaultdict(deque)
    for index in range(head, len(right) - tail):
        equal[right[index]].append(index)
    for index in range(head, len(left) - tail):
        checkpoint()
        if equal.get(left[index]):
            pairs[index] = equal[left[index]].popleft()
    free = {index for indices in equal.values() for index in indices}
    counts = Counter(mark for side in (left, right) for marks in side for mark in {*marks})
    owners = {mark: index for index in free for mark in right[index] if counts[mark] == 2}
    for index, marks in enumerate(left):
        for owner in () if index in pairs else map(owners.get, marks):
            if owner in free:
                free.remove(pairs.setdefault(index, owner))
                break
    for index in range(len(left)):
        if (
            index not in pairs
            and (following := pairs.get(index - 1, -2 if index else -1) + 1) in free
        ):
            free.remove(pairs.setdefault(index, following))
    return pairs
