"""Attempts in vectors: the elements that still need one are packed side by side on the stack.

Nearly every tile has an element that a sampler rejects, so to repeat whole tiles would cost about
three attempts an element.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from llvmlite import ir

from fillox.engine.cpu.memory import emit_stack_space, pointer
from fillox.engine.cpu.vectors import VectorTarget
from fillox.engine.ir.control import Attempt, Four, arriving, or_arriving, repeat
from fillox.engine.ir.lanes import BOOL, U32, U64, Kind, Lanes, select, smaller, width

_WIDEST_RETRY = 16
"""Lanes. An attempt takes two registers to hide latency, but few elements are left to retry."""


class _Column(NamedTuple):
    """An item for each element of a tile. Masks take one bit each."""

    address: Lanes
    kind: Kind

    def _at(self, place: Lanes | int, kind: ir.Type) -> ir.Value:
        offset = self.address.like(place) * width(self.kind) >> 3
        return pointer(self.address.target.builder, (self.address + offset).value, kind)

    def read(self, place: Lanes | int, kind: ir.Type) -> ir.Value:
        return self.address.target.builder.load(self._at(place, kind), align=1)

    def write(self, place: Lanes | int, value: ir.Value) -> None:
        builder = self.address.target.builder
        if self.kind == BOOL:
            value = builder.bitcast(value, ir.IntType(value.type.count))
        builder.store(value, self._at(place, value.type), align=1)


def _while(
    holds: Callable[..., Lanes], state: list[Lanes], step: Callable[..., list[Lanes]]
) -> list[Lanes]:
    """A loop on scalars, which can end before its first step."""

    def tested(*current: Lanes) -> tuple[Lanes, list[Lanes]]:
        following = step(*current)
        return holds(*following), following

    builder = state[0].target.builder
    before = builder.block
    with builder.if_then(holds(*state).value):
        results, inside = repeat(state, tested), builder.block
    return or_arriving(arriving(state, before), results, inside)


class GatheringTarget(VectorTarget):
    """A `control.Gathers`."""

    def _column(self, kind: Kind) -> _Column:
        size = 4 * self.lanes * width(kind) // 8
        return _Column(self.scalar(emit_stack_space(self.builder, size)), kind)

    def attempts(
        self, pending: Four, otherwise: Four, given: Sequence[Four], attempt: Attempt, most: int
    ) -> list[Lanes]:
        size, zero = 4 * self.lanes, self.scalar(U64(0))
        order = next(x.order for four in (pending, *given, otherwise) for x in four if x.order)

        def spilled(four: Four) -> _Column:
            column = self._column(four[0].kind)
            column.write(0, self.concatenate([self.ordered(x, order) for x in four]))
            return column

        flags, results, places = spilled(pending), spilled(otherwise), self._column(U32)
        places.write(0, ir.VectorType(U32, size)(list(range(size))))
        inputs = [
            four[0] if all(x is four[0] and not x.order for x in four) else spilled(four)
            for four in given
        ]
        moved = [places, *(x for x in inputs if isinstance(x, _Column))]
        staged = self._column(results.kind)
        lanes = min(2 * self.isa.lanes, _WIDEST_RETRY if most > 1 else size)

        def deliver(i: Lanes) -> list[Lanes]:
            place = self.scalar(places.read(i, U32)).resize(U64)
            results.write(place, staged.read(i, staged.kind))
            return [i + 1]

        def one_turn(turn: Lanes, count: Lanes) -> list[Lanes]:
            # Until some are left out, each element is in its own place.
            is_full = count == size
            to = _Column(select(is_full, results.address, staged.address), results.kind)
            self._attempt_all(lanes, count, lambda *x: attempt(turn, *x), inputs, to, flags)
            _while(lambda i: i < select(is_full, 0, count), [zero], deliver)
            return [turn + 1, self._pack(count, flags, moved) if most > 1 else zero]

        # Packing nearly all would cost more than to let the others' lanes idle.
        tally = self.scalar(self.builder.ctpop(flags.read(0, ir.IntType(size)))).resize(U64)
        has_gaps = tally < size * 3 // 4
        packed = self._pack(select(has_gaps, size, zero), flags, moved)
        start = [self.scalar(U32(0)), select(has_gaps, packed, size)]
        _while(lambda turn, count: (turn < most) & (count > 0), start, one_turn)
        vector = ir.VectorType(results.kind, self.lanes)
        quarters = (results.read(i * self.lanes, vector) for i in range(4))
        return [Lanes(self, results.kind, value, order) for value in quarters]

    def _attempt_all(
        self,
        lanes: int,
        count: Lanes,
        attempt: Attempt,
        inputs: list[Lanes | _Column],
        to: _Column,
        flags: _Column,
    ) -> None:
        """One attempt for each of the first `count` items, in vectors narrower than a tile's."""
        is_packed, order = count < 4 * self.lanes, tuple(range(lanes))
        tile, self.lanes = self.lanes, lanes

        def vector(start: Lanes) -> tuple[Lanes, list[Lanes]]:
            def read(x: _Column) -> Lanes:
                if x.kind != BOOL:
                    return Lanes(self, x.kind, x.read(start, ir.VectorType(x.kind, lanes)), order)
                bits = x.read(start, ir.IntType(lanes))
                return Lanes(
                    self, BOOL, self.builder.bitcast(bits, ir.VectorType(BOOL, lanes)), order
                )

            value, again = attempt(*(read(x) if isinstance(x, _Column) else x for x in inputs))
            is_wanted = read(flags) | is_packed
            to.write(start, select(is_wanted, value, read(to)).value)
            flags.write(start, (is_wanted & again).value)
            return start + lanes < count, [start + lanes]

        repeat([count.like(0)], vector)
        self.lanes = tile

    def _pack(self, count: Lanes, flags: _Column, columns: list[_Column]) -> Lanes:
        """Move the flagged ones of the first `count` items to the front. Gives their number."""
        span, zero = min(64, 4 * self.lanes), count.like(0)

        def word(start: Lanes, packed: Lanes) -> list[Lanes]:
            def move(bits: Lanes, to: Lanes) -> list[Lanes]:
                item = start + self.scalar(self.builder.cttz(bits.value, BOOL(1)))
                for column in columns:
                    column.write(to, column.read(item, column.kind))
                return [bits & bits - 1, to + 1]

            bits = self.scalar(flags.read(start, ir.IntType(span))).resize(U64)
            bits &= ~zero >> 64 - smaller(count - start, span)
            return [start + span, _while(lambda bits, _: bits != 0, [bits, packed], move)[1]]

        return _while(lambda start, _: start < count, [zero, zero], word)[1]
