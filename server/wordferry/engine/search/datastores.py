"""Python's side of `kernels/neighbours.py`: which running sentence has which datastore."""

from array import array
from struct import Struct

from wordferry.base.manifest import Decoding
from wordferry.engine.backend import Job
from wordferry.engine.kernels.records import Entry, Neighbours, Store, Weight
from wordferry.engine.rows import Rows

ENTRY_BYTES = 4 * Entry.CELLS

# A vote is the exponential of these times its features. docs/benchmarks.md says how they were fit.
WEIGHTS = {
    Weight.BIAS: -7.9,
    Weight.COSINE: 10.45,
    Weight.OVERLAP: 1.3,
    Weight.SIMILARITY: 1.7,
    Weight.EXPECTED_THEN: -0.7,
    Weight.SAME_PREVIOUS: 1.05,
    Weight.INNER: -1.0,
    Weight.GOES_ON: 2.7,
    Weight.EXPECTED_NOW: 0.8,
    Weight.SURENESS: -3.2,
}
_STORE = Struct(f"{len(Store)}q")


class Datastores:
    def __init__(self, rows: Rows, decoding: Decoding, places: int) -> None:
        self._stores = array("q", bytes(_STORE.size * places))
        self._shared = array("q", [rows.address, _address(self._stores), rows.features])
        self._shared.extend([decoding.end_token, 0])
        self._shared.frombytes(array("d", [WEIGHTS[name] for name in Weight]).tobytes())
        self.address = _address(self._shared)
        self.held: dict[int, tuple[array[int], array[float], array[int]]] = {}  # by place

    def add(self, place: int, job: Job) -> None:
        if job.datastore:
            entries = array("i", b"".join(job.datastore.sentences))
            similarities = array("f", job.datastore.similarities)
        else:
            entries, similarities = array("i", bytes(ENTRY_BYTES * len(job.prefix))), array("f")
            entries[Entry.TOKEN :: Entry.CELLS] = array("i", job.prefix)
        self.held[place] = (entries, similarities, source := array("i", job.source))
        own = (_address(entries), len(entries) // Entry.CELLS, _address(similarities))
        margin = round(100 * job.datastore.margin) if job.datastore else 0
        rest = (*source.buffer_info(), margin, len(job.forced), not job.datastore, False)
        _STORE.pack_into(self._stores, place * _STORE.size, *own, *rest)
        self._shared[Neighbours.ACTIVE] = len(self.held)

    def outcome(self, place: int, job: Job) -> tuple[bytes, int]:
        """The last fields of its `Decoded`."""
        if job.recorded:
            return self.held[place][0].tobytes(), 0
        return b"", self._stores[place * len(Store) + Store.OVERRULED]

    def remove(self, place: int) -> None:
        if self.held.pop(place, None):
            _STORE.pack_into(self._stores, place * _STORE.size, *[0] * len(Store))
            self._shared[Neighbours.ACTIVE] = len(self.held)


def _address(numbers: "array[int] | array[float]") -> int:
    return numbers.buffer_info()[0]
