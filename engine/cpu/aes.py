"""Rounds of AES by the processor's own instructions, which take a block in each 128 bits."""

from collections.abc import Sequence
from itertools import chain

from llvmlite import ir

from fillox.engine.core.formats import Format
from fillox.engine.cpu.vectors import VectorTarget
from fillox.engine.ir.lanes import U8, U32, U64, Lanes, shaped_like

Registers = Sequence[ir.Value]
_IN_STEP = 4
"""Registers that take each round together. LLVM would spill some, or finish one at a time."""


class AesTarget(VectorTarget):
    """AES leaves a block's words side by side, as a store wants them, and not one in each register.

    For a transform with a `span`, `aes` deals them out only as far as it needs. It notes that in
    `_dealt_order`, and the values must then be `collected`.
    """

    span = 4
    _dealt_order: tuple[int, ...] = ()

    def aes(self, blocks: list[list[Lanes]], keys: list[list[Lanes]]) -> list[list[Lanes]]:
        if not self.isa.aes_blocks:
            return []
        order = next((x.order for x in chain(*blocks) if x.order), tuple(range(self.lanes)))
        size, on_arm = self.isa.lanes, self.isa.name == "neon"
        self._dealt_order = order if self.span < 4 else ()
        if not on_arm:
            # Before the transposition, most of these words are scalars.
            blocks = [[x ^ key for x, key in zip(four, keys[0], strict=True)] for four in blocks]
        columns = ([self.split(self.ordered(x, order), size) for x in four] for four in blocks)
        rows = [
            x
            for four in columns
            for square in zip(*four, strict=True)
            for x in self._transposed(square)
        ]
        states = [x for row in rows for x in self.split(row, 4 * self.isa.aes_blocks)]
        spread = list(map(self._in_each_block, keys))
        states = self._on_arm(states, spread) if on_arm else self._on_x86(states, spread[1:])
        rows = self._joined(states, len(states) // len(rows))
        squares = [self._dealt(rows[i : i + 4]) for i in range(0, len(rows), 4)]
        words = (self._joined(x, self.lanes // size) for x in zip(*squares, strict=True))
        return [[Lanes(self, U32, x, order) for x in four] for four in zip(*words, strict=True)]

    def collected(self, values: list[Lanes]) -> list[Lanes]:
        """Encoded values, back in the lanes of their own blocks."""
        if not (order := self._dealt_order):
            return values
        parts = (self.split(self.ordered(x, order), self.isa.lanes) for x in values)
        # LLVM cancels this transposition against that of the store.
        squares = [self._transposed(self._undealt(x)) for x in zip(*parts, strict=True)]
        joined = map(self.concatenate, zip(*squares, strict=True))
        return [Lanes(self, U32, x, order) for x in joined]

    def in_blocks(self, stored: Format, bits: list[Lanes]) -> tuple[ir.Value, tuple[int, ...]]:
        if not self._dealt_order:
            return super().in_blocks(stored, bits)
        # To pack narrow values first would keep the transpositions apart.
        words, order = self.interleave(bits)
        items = self.builder.trunc(words, shaped_like(words, ir.IntType(stored.bits)))
        return self.builder.bitcast(items, ir.VectorType(U32, self.lanes * stored.itemsize)), order

    def _dealt(self, rows: Registers) -> Registers:
        if self.span == 2:
            return self._shuffled(rows, (0, 2, 4, 6), 1)
        return rows if self.span == 1 else self._transposed(rows)

    def _undealt(self, square: Registers) -> Registers:
        return square if self.span == 1 else self._shuffled(square, (0, 4, 1, 5), 2)

    def _joined(self, parts: Registers, count: int) -> list[ir.Value]:
        return [self.concatenate(parts[i : i + count]) for i in range(0, len(parts), count)]

    def _in_each_block(self, key: list[Lanes]) -> ir.Value:
        vector = ir.VectorType(U32, 4)(None)
        for i, word in enumerate(key):
            vector = self.builder.insert_element(vector, word.value, U32(i))
        return self.shuffle(vector, vector, [0, 1, 2, 3] * self.isa.aes_blocks)

    def _transposed(self, square: Registers) -> list[ir.Value]:
        """Four registers, as a square of words within each 128 bits."""
        a, b, c, d = self._shuffled(square, (0, 4, 1, 5), 2)
        return self._shuffled([a, c, b, d], (0, 1, 4, 5), 2)

    def _shuffled(self, square: Registers, pattern: Sequence[int], shift: int) -> list[ir.Value]:
        """From each 128 bits of two registers, the words in `pattern`, then those `shift` on."""
        count = square[0].type.count
        picks = [at + i % 4 + i // 4 * count for at in range(0, count, 4) for i in pattern]
        return [
            self.shuffle(x, y, [i + by for i in picks])
            for x, y in (square[:2], square[2:])
            for by in (0, shift)
        ]

    def _intrinsic(self, name: str, item: ir.IntType, *operands: ir.Value) -> ir.Value:
        kind = ir.VectorType(item, 128 * self.isa.aes_blocks // item.width)
        result = self.call(name, kind, *(self.builder.bitcast(x, kind) for x in operands))
        return self.builder.bitcast(result, operands[0].type)

    def _on_x86(self, states: Registers, keys: Registers) -> list[ir.Value]:
        """Each round ends by adding its key."""
        width = {1: "", 2: ".256", 4: ".512"}[self.isa.aes_blocks]
        done: list[ir.Value] = []
        for start in range(0, len(states), _IN_STEP):
            some = states[start : start + _IN_STEP]
            for key in keys:
                name = f"llvm.x86.aesni.aesenc{'last' * (key is keys[-1])}{width}"
                some = [self.pinned(self._intrinsic(name, U64, x, key)) for x in some]
            done += some
        return done

    def _on_arm(self, states: Registers, keys: Registers) -> list[ir.Value]:
        """Each round begins by adding the key of the one before."""
        for key in keys[:-1]:
            states = [self._intrinsic("llvm.aarch64.crypto.aese", U8, x, key) for x in states]
            if key is not keys[-2]:
                states = [self._intrinsic("llvm.aarch64.crypto.aesmc", U8, x) for x in states]
        return [self.builder.xor(x, keys[-1]) for x in states]
