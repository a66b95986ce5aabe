"""The cache's slots, against hypotheses that each keep their whole history."""

import random

from hypothesis import given
from hypothesis import strategies as st

from wordferry.engine.runners.fused.slots import Slots
from wordferry.engine.step import Arrival, Demand


@given(st.integers(0, 2**32))
def test_every_path_reads_what_its_ancestors_wrote(seed):
    generator, demand = random.Random(seed), Demand(rows=4, source_slots=3, target_slots=24)
    slots, memory, histories = Slots(3 * demand.slots, 12, 30), {}, {}

    def read(path, length):
        return [memory[slot] for slot in slots.paths[path, :length]]

    for turn in range(80):
        key = generator.randrange(3)
        if key not in histories:
            allocation, histories[key] = slots.admit(Arrival(key, (7, 8, 9), demand)), [[]]
            memory |= dict.fromkeys(slots.paths[allocation.source_path, :3], key)
        allocation = slots.allocations[key]
        parents = generator.choices(range(len(histories[key])), k=generator.randint(1, 4))
        if not slots.make_room(key, len(parents)):
            slots.release(key)
            del histories[key]
            continue
        histories[key] = [[*histories[key][p], (turn, row)] for row, p in enumerate(parents)]
        for row, path in enumerate(slots.extend(allocation, parents)):
            memory[slots.paths[path, allocation.position - 1]] = (turn, row)
        for key, allocation in slots.allocations.items():
            assert [read(path, allocation.position) for path in allocation.paths] == histories[key]
            assert read(allocation.source_path, 3) == [key] * 3
    for key in list(histories):
        slots.release(key)
    assert slots.reserved == 0
    whole = slots.admit(Arrival(0, range(30), demand))
    taken = set(slots.paths[whole.source_path].tolist())
    assert len(taken) == 30
    assert taken <= memory.keys() or taken >= memory.keys()  # used slots come before fresh ones
