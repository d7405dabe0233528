"""Loops, planes that vary by lane, and indices: what a rejection sampler is made of."""

import numpy as np
import pytest

from fillox.engine.core.formats import BITS
from fillox.engine.ir.control import attempts, loop, rarely
from fillox.engine.ir.lanes import U32, select
from fillox.engine.ir.program import Program
from tests.reference.words import plane
from tests.support.programs import on_both

SEED, MOST = (1 << 127) + 5, 9
PARTS = [np.s_[3:700], np.s_[(1 << 34) - 90 : (1 << 34) + 90], np.s_[5:4000:7]]


def rejecting(block, bound):
    """The first word below the bound, on planes 8, 9 and so on, or else the last one tried."""

    def element(i):
        def attempt(turn, _):
            return [block.plane(turn + 9)[i]]

        return loop([block.plane(8)[i]], lambda word: word >= bound.resize(U32), attempt, MOST)[0]

    return [element(i) for i in range(4)]


def squaring(block, bound):
    """Each word that is not below the bound is mixed until it is, at most MOST times."""
    words, bound = block.plane(0), bound.resize(U32)

    def attempt(turn, word, bound):
        mixed = (word + turn) * (word | 1)
        return mixed, mixed >= bound

    return attempts([x >= bound for x in words], words, [words, [bound] * 4], attempt, MOST)


def collatz(block):
    """Steps from index + 1 to 1, with an inner loop that halves."""

    def step(_, n, count):
        odd = (n & 1) == 1
        start = [select(odd, 3 * n + 1, n), select(odd, count + 1, count)]
        return loop(start, lambda n, _: (n & 1) == 0, lambda _, n, k: [n >> 1, k + 1], 64)

    return [loop([i + 1, i.like(0)], lambda n, _: n != 1, step, 999)[1] for i in block.indices()]


def chasing(block):
    """The word on a plane that an earlier word picks, unless that is small."""
    first = block.plane(0)
    return [
        rarely(x >= 1 << 28, lambda x=x, i=i: [pick(x, block.plane(x & 255)[i])], [x])[0]
        for i, x in enumerate(first)
    ]


def pick(x, other):
    return select(x >= 1 << 28, other, x)


def filled(fill, program, dtype, index):
    positions = np.arange(index.start, index.stop, index.step)
    out = np.empty(len(positions), dtype)
    return fill(out, program, seed=SEED, shape=(1 << 40,), index=index), positions


@on_both
@pytest.mark.parametrize("index", PARTS, ids=str)
@pytest.mark.parametrize("bound", [0, 1 << 30, (1 << 32) - 1])
def test_each_lane_retries_for_as_long_as_it_needs_and_no_longer(fill, index, bound):
    found, positions = filled(fill, Program.of(rejecting, BITS[4], (BITS[8], bound)), "u4", index)
    tried = np.array([plane(SEED, 8 + turn, positions) for turn in range(MOST + 1)])
    accepted = tried < bound
    accepted[-1] = True
    assert found.tolist() == tried[accepted.argmax(0), range(len(positions))].tolist()


@on_both
@pytest.mark.parametrize("index", PARTS, ids=str)
@pytest.mark.parametrize("bound", [0, 1 << 30, 15 << 28, (1 << 32) - 1])
def test_attempts_give_each_element_its_own_first_success(fill, index, bound):
    found, positions = filled(fill, Program.of(squaring, BITS[4], (BITS[8], bound)), "u4", index)
    words = plane(SEED, 0, positions).astype(np.uint32)
    tried = np.array([words, *((words + turn) * (words | 1) for turn in range(MOST))])
    accepted = tried < bound
    accepted[-1] = True
    assert found.tolist() == tried[accepted.argmax(0), range(len(positions))].tolist()


@on_both
@pytest.mark.parametrize("index", PARTS, ids=str)
def test_loops_nest_and_know_their_elements_index(fill, index):
    def steps(n):
        return 0 if n == 1 else 1 + steps(3 * n + 1 if n % 2 else n // 2)

    found, positions = filled(fill, Program.of(collatz, BITS[8]), "u8", index)
    assert found.tolist() == [steps(i + 1) for i in positions.tolist()]


@on_both
def test_each_lane_can_read_a_plane_of_its_own(fill):
    found, positions = filled(fill, Program.of(chasing, BITS[4]), "u4", PARTS[0])
    planes = np.array([plane(SEED, p, positions) for p in range(256)])
    chased = planes[planes[0] & 255, range(len(positions))]
    assert found.tolist() == np.where(planes[0] >= 1 << 28, chased, planes[0]).tolist()
