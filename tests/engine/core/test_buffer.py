"""Where a buffer's bytes are."""

from itertools import combinations

import numpy as np
from numpy.lib.array_utils import byte_bounds

from fillox.engine.core.buffer import array_buffer, overlapping

BASE = np.arange(600.0).reshape(20, 30)


def test_address_and_bounds_are_numpys():
    views = BASE, BASE[3:, ::-2], BASE.T[4], BASE[1, 2, ...], np.ma.array(BASE[5:]), BASE.view("u1")
    for view in views:
        buffer = array_buffer(view)
        assert (buffer.address, buffer.bounds()) == (view.ctypes.data, byte_bounds(view))
        assert buffer.strides == view.strides


def test_buffers_that_may_share_memory_are_found_and_no_others():
    random = np.random.default_rng(0)
    for _ in range(200):
        starts, lengths = random.integers(0, 500, 7), random.integers(1, 90, 7)
        views = [
            BASE.ravel()[i : i + n][:: random.choice([1, -1])]
            for i, n in zip(starts, lengths, strict=True)
        ]
        pairs = [x for x in combinations(range(7), 2) if np.shares_memory(*(views[i] for i in x))]
        assert overlapping([*map(array_buffer, views)]) == {i for pair in pairs for i in pair}
