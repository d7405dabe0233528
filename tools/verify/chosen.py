"""`fillox.sample` on words of one's choosing, through the same kernels and routes as any other."""

import random

import numpy as np

import fillox as fx
from fillox.engine.generators import GENERATORS
from fillox.engine.ir.lanes import U32, U64
from fillox.engine.ir.spec import Block
from tests.support.scripted import extreme_words

SIZE, ONES = 1 << 12, (1 << 64) - 1


class _Table:
    """A generator whose seed is the address of its words. Idle lanes wrap round."""

    name = "table"

    def block(self, number, seed):
        def words(number, planes):
            low = number[1]
            starts = [(low.like(p) & 255) * SIZE + (low * 4 & SIZE - 1) for p in planes]
            places = [[((x + i) * 4).resize(U64) for i in range(4)] for x in starts]
            return [[low.target.load(seed[1] + x, U32) for x in four] for four in places]

        return Block(words, number)


GENERATORS["table", 10] = _Table()


class Words:
    """Those of `SIZE` elements. `word` and `own` are as in stream-samplers.md, in uint64."""

    def __init__(self, seed=0):
        self.planes = np.random.default_rng(seed).integers(1 << 32, size=(256, SIZE), dtype="u4")

    def sample(self, rule, dtype=None, shape=SIZE):
        stream = fx.Stream(self.planes.ctypes.data)
        object.__setattr__(stream, "generator", "table")
        return fx.sample(shape, rule, seed=stream, dtype=dtype)

    def word(self, plane):
        return self.planes[plane].astype("u8") << 32 | self.planes[plane + 1]

    def set_word(self, plane, words):
        self.planes[plane : plane + 2] = _halves(words)

    def own(self, plane):
        a, b, c, d = self._blocks(plane).astype("u8").transpose(2, 1, 0).reshape(4, SIZE)
        return a << 32 | b, c << 32 | d

    def set_own(self, plane, first, second):
        outputs = np.concatenate([_halves(first), _halves(second)])
        self._blocks(plane)[...] = outputs.reshape(4, -1, 4).transpose(2, 1, 0)

    def _blocks(self, plane):
        """[element's place in its block, block, output]"""
        return self.planes[plane : plane + 4].reshape(4, -1, 4)


def _halves(words):
    return np.array(np.divmod(np.broadcast_to(np.array(words, "u8"), SIZE), 1 << 32), "u4")


def random_words(count, bits=64, seed=0):
    """Half are even, and half of every size, counted from either end."""
    generator = random.Random(seed)
    even = [generator.getrandbits(bits) for _ in range(count - count // 4 * 2)]
    small = [generator.getrandbits(generator.randint(1, bits)) for _ in range(count // 4)]
    return even + small + [2**bits - 1 - word for word in small]


def varied_words(bits, seed=0):
    """`SIZE` words whose leading bits are the extreme ones and random ones, in any order."""
    words = extreme_words(bits, reach=1)
    words += random_words(SIZE - len(words), bits, seed)
    return np.random.default_rng(seed).permutation(np.array(words, "u8") << 64 - bits)


def least_word(holds, bits=64):
    """For each element, the least word at which `holds(words)` is true, or else the greatest."""
    found = np.zeros(SIZE, "u8")
    for bit in range(63, 63 - bits, -1):
        found |= np.where(holds(found | (1 << bit) - 1), 0, 1 << bit).astype("u8")
    return found
