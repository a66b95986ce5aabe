"""The cache's slots, against hypotheses that each keep their whole history."""

import random

from hypothesis import given
from hypothesis import strategies as st

from wordferry.base.manifest import Decoding
from wordferry.engine.kernels.cache import library
from wordferry.engine.kernels.layout import Field
from wordferry.engine.rows import Rows
from wordferry.engine.runners.fused.slots import Slots
from wordferry.engine.search.batch import write_feeds
from wordferry.engine.step import Arrival, Demand, Feed

DEMAND = Demand(rows=4, source_slots=3, target_slots=21)


def table(slots, rows):
    return slots.table[: rows * len(Field)].reshape(rows, len(Field)).tolist()


@given(st.integers(0, 2**32))
def test_every_path_reads_what_its_ancestors_wrote(seed):
    generator, rows = random.Random(seed), Rows(16, Decoding(0, 1), 1, 1)
    slots = Slots(library("operators"), 4 * DEMAND.slots, 16, 96)
    memory, histories, sources, paths = {}, {}, {}, {}

    def read(path, length):
        return [memory[slot] for slot in slots.paths[path, :length]]

    for turn in range(200):
        place = generator.randrange(4)
        if place not in histories:
            sources[place], histories[place] = (generator.randrange(9), 8, 9), [[]]
            for line in table(slots, slots.admit({place: Arrival(0, sources[place], DEMAND)})):
                memory[slots.paths[line[Field.PATH], line[Field.POSITION]]] = line[Field.TOKEN]
        old = histories[place]
        parents = generator.choices(range(len(old)), k=generator.randint(1, 4))
        write_feeds(rows, {place: Feed([0] * len(parents), parents, len(old[0]))})
        crowded = len({token for own in old for token in own}) + len(parents) > DEMAND.target_slots
        assert slots.extend(rows) == (place if crowded else None)
        if crowded:
            slots.release(place)
            del histories[place]
            continue
        histories[place] = [[*old[p], (turn, row)] for row, p in enumerate(parents)]
        paths[place] = [line[Field.PATH] for line in table(slots, len(parents))]
        for row, path in enumerate(paths[place]):
            memory[slots.paths[path, len(old[0])]] = (turn, row)
        for place, own in histories.items():
            assert [read(path, len(own[0])) for path in paths[place]] == own
            assert read(place, 3) == [*sources[place]]
    for place in histories:
        slots.release(place)
    assert slots.reserved == 0
    slots.admit({0: Arrival(0, range(96), Demand(1, 96, 0))})
    assert sorted(slots.paths[0]) == [*range(96)]


def test_only_the_jobs_of_one_call_share_an_encoded_source():
    slots = Slots(library("operators"), 1000, 16, 30)

    def encoded(place, call):
        return slots.admit({place: Arrival(0, (7, 8, 9), DEMAND, call=call)})

    assert [encoded(0, "first"), encoded(1, "first"), encoded(2, "second")] == [3, 0, 3]
    for place in range(3):
        slots.release(place)
    assert [encoded(0, "first"), encoded(1, "third")] == [0, 3]
