"""Hands out the fused runner's cache one slot at a time, and writes the tables of its graphs.

Each hypothesis has a path of slots. Its children share those, so a slot is free again once
nothing follows it. Memory is read fastest in long runs, so a sentence takes the slot after its
last one, or else opens the lowest group that is all free. The rest of the memory is never touched.
"""

from collections.abc import Callable
from typing import Any

from wordferry.engine.backend import MAX_BEAM_SIZE
from wordferry.engine.kernels.language import (
    I8,
    I16,
    I32,
    I64,
    Cells,
    Operand,
    Pointer,
    Value,
    Variable,
    as_long_as,
    call_at,
    constant,
    copy,
    loop,
    routine,
    scratch,
    select,
    when,
)
from wordferry.engine.kernels.layout import LANES, PANEL, Field
from wordferry.engine.kernels.records import RUN_ARGUMENTS, Cache, Call, Holder, Line, Step
from wordferry.engine.kernels.vectors import count_true, first_true, smaller, true_lanes

GROUP = 16  # slots
FITS, TOO_LONG = -1, -2  # what `extend` returns if no sentence is out of slots


class _Slots:
    def __init__(self, address: Value) -> None:
        self.cache = cache = Cells.at(address)
        self.users, self._taken = cache.array(Cache.USERS, I32), cache.array(Cache.TAKEN, I16)

    def path(self, number: Operand) -> Pointer:
        return self.cache.array(Cache.PATHS, I32) + self.cache[Cache.POSITIONS] * number

    def holder(self, place: Value) -> Cells:
        return self.cache.record(Cache.HOLDERS) + place * Holder.CELLS

    def take(self, holder: Cells) -> Value:
        """The sentences' reservations leave one free."""
        slot, taken = Variable(holder[Holder.NEXT_SLOT]), self._taken
        with when((slot % GROUP).equals(0) | (taken[slot // GROUP] & _bit(slot)).differs(0)):
            group = Variable(self._first_group(lambda bits: bits.equals(0)))
            with when(group >= self.cache[Cache.GROUPS]):
                group.set(self._first_group(lambda bits: bits.differs(-1)))
            slot.set(group * GROUP + first_true(taken[group] ^ -1))
        taken[slot // GROUP] = taken[slot // GROUP] | _bit(slot)
        holder[Holder.NEXT_SLOT] = slot + 1
        return slot.now()

    def give_back(self, slot: Value) -> None:
        self._taken[slot // GROUP] = self._taken[slot // GROUP] ^ _bit(slot)

    def _first_group(self, test: Callable[[Value], Value]) -> Value:
        """LANES groups that are all free follow the real ones."""
        first = Variable(constant(I64, 0))
        for _ in as_long_as(lambda: count_true(test(self._taken.load(first, LANES))).equals(0)):
            first.set(first + LANES)
        return first + first_true(test(self._taken.load(first, LANES)).bits(I16))

    def take_path(self) -> Value:
        self.cache[Cache.FREE_COUNT] = count = self.cache[Cache.FREE_COUNT] - 1
        return self.cache.array(Cache.FREE_PATHS, I32)[count].to(I64)

    def leave(self, holder: Cells, row: Value, keep_path: Value) -> None:
        """Ends a hypothesis, and frees those of its slots that nothing else follows."""
        cache, number = self.cache, holder[Holder.PATHS + row]
        at = Variable(holder[Holder.POSITION])
        for _ in as_long_as(lambda: at > 0):
            slot = self.path(number)[at - 1].to(I64)
            self.users[slot] = left = self.users[slot] - 1
            with when(left.equals(0)):
                self.give_back(slot)
                holder[Holder.USED] = holder[Holder.USED] - 1
            at.set(select(left.equals(0), at - 1, 0))
        with when(keep_path.equals(0)):
            cache.array(Cache.FREE_PATHS, I32)[cache[Cache.FREE_COUNT]] = number.to(I32)
            cache[Cache.FREE_COUNT] = cache[Cache.FREE_COUNT] + 1

    def branch(self, holder: Cells, lines: Pointer, count: Value) -> None:
        """Gives each of a position's rows its parent's path, and a new slot."""
        position, children = holder[Holder.POSITION], scratch(I64, MAX_BEAM_SIZE)
        old, children[0] = scratch(I64, MAX_BEAM_SIZE), constant(I64, 0, MAX_BEAM_SIZE)
        old[0] = holder.load(Holder.PATHS, MAX_BEAM_SIZE)
        with when(position > 0):
            for row in loop(0, count):
                parent = lines[row * len(Line) + Line.PARENT].to(I64)
                children[parent] = children[parent] + 1
                last = self.path(old[parent])[position - 1].to(I64)
                self.users[last] = self.users[last] + 1
        for row in loop(0, holder[Holder.ROWS]):
            self.leave(holder, row, children[row] > 0)
        for row in loop(0, count):
            parent = lines[row * len(Line) + Line.PARENT].to(I64)
            number, children[parent] = Variable(old[parent]), children[parent] - 1
            with when(children[parent].differs(0)):  # the last child gets the path itself
                number.set(self.take_path())
                with when(position > 0):
                    copy(self.path(number), self.path(old[parent]), position)
            slot = self.take(holder)
            self.path(number)[position], self.users[slot] = slot.to(I32), 1
            holder[Holder.PATHS + row] = number.now()
        holder[Holder.USED] = holder[Holder.USED] + count
        holder[Holder.ROWS], holder[Holder.POSITION] = count, position + 1


def _bit(slot: Value) -> Value:
    return constant(I16, 1) << (slot % GROUP).to(I16)


def _write_line(table: Pointer, row: Value, *values: Operand) -> None:
    for column, value in enumerate(values):
        table[row * len(Field) + column] = value.to(I32) if isinstance(value, Value) else value


def _extend(address: Value, step_address: Value, table_address: Value) -> Value:
    """Writes a step's table. Does nothing but return a sentence's place if that is out of slots."""
    slots, step = _Slots(address), Cells.at(step_address)
    lines, rows, table = step.array(Step.LINES, I32), step[Step.ROWS], Cells.at(table_address)
    verdict = Variable(constant(I64, FITS))

    def column(row: Value, which: Line) -> Value:
        return lines[row * len(Line) + which].to(I64)

    for row in loop(0, rows):
        holder = slots.holder(place := column(row, Line.PLACE))
        ahead = column(row, Line.POSITION) - holder[Holder.POSITION]
        needed = holder[Holder.USED] + ahead + column(row, Line.BEAM) + 1
        verdict.set(select(needed > holder[Holder.RESERVED], place, verdict))
    for row in loop(0, rows):
        too_long = column(row, Line.POSITION) >= slots.cache[Cache.POSITIONS]
        verdict.set(select(too_long, TOO_LONG, verdict))
    first = Variable(constant(I64, 0))
    for end in loop(1, select(verdict.equals(FITS), rows + 1, 0)):
        with when(end.equals(rows) | column(smaller(end, rows - 1), Line.BEAM).equals(0)):
            holder = slots.holder(place := column(first, Line.PLACE))
            slots.branch(holder, lines + first * len(Line), end - first)
            for row in loop(first, end):
                position, path = column(row, Line.POSITION), holder[Holder.PATHS + row - first]
                own = (column(row, Line.TOKEN), position, path, position + 1)
                asked = (column(row, Line.OBSERVED), column(row, Line.CANDIDATES))
                _write_line(table.of(I32), row, *own, place, holder[Holder.SOURCE_LENGTH], *asked)
            first.set(end)
    return verdict.now()


def _take_step(address: Value) -> Value:
    """Runs the step graph on the arrays that are bound to it. Returns whether it has."""
    call = Cells.at(address)
    taken = Variable(_extend(call[Call.CACHE], call[Call.STEP], call[Call.TABLE]).equals(FITS))
    with when(taken):
        arguments = (call.record(Call.ARGUMENTS)[index] for index in range(RUN_ARGUMENTS))
        call[Call.STATUS] = call_at(call.record(Call.RUN).address, *arguments, result=I64)
        taken.set(call[Call.STATUS].equals(0))
    return taken.to(I64) & 1


def _release(address: Value, place: Value) -> None:
    """The slots of a sentence's hypotheses."""
    slots = _Slots(address)
    for row in loop(0, slots.holder(place)[Holder.ROWS]):
        slots.leave(slots.holder(place), row, constant(I64, 0))


def _take_source(address: Value, place: Value, source: Value, length: Value, table: Value) -> None:
    """Fills a source's path, and writes its rows of the encoder's table."""
    slots, tokens = _Slots(address), Cells.at(source).of(I32)
    for at in loop(0, length):
        slots.path(place)[at] = slots.take(slots.holder(place)).to(I32)
        _write_line(Cells.at(table).of(I32), at, tokens[at], at, place, length)


def _give_back(address: Value, listed: Value, count: Value) -> None:
    slots = _Slots(address)
    for at in loop(0, count):
        slots.give_back(Cells.at(listed).of(I32)[at].to(I64))


def _list_tokens(shortlist: Value, source: Value, length: Value, result: Value) -> None:
    """Writes the number of a source's likely target tokens, and those in ascending order.

    `shortlist` has the addresses of a Shortlist's three arrays and of spare flags, and their size.
    """
    parts, line, count = Cells.at(shortlist), Cells.at(result).of(I32), Variable(constant(I64, 0))
    starts, listed, flags = parts.array(0, I32), parts.array(1, I32), parts.array(3, I8)
    copy(flags, parts.array(2, I8), parts[4])
    for at in loop(0, length):
        token = Cells.at(source).of(I32)[at].to(I64)
        for index in loop(starts[token].to(I64), starts[token + 1].to(I64)):
            flags[listed[index].to(I64)] = 1
    for first in loop(0, parts[4], PANEL):
        for lane in true_lanes(flags.load(first, PANEL).differs(0)):
            count.set(count + 1)
            line[count] = (first + lane).to(I32)
    line[0] = count.to(I32)


def write(module: Any) -> None:
    for body in (_extend, _take_step, _release, _take_source, _give_back, _list_tokens):
        routine(module, body.__name__[1:], body)
