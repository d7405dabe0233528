"""The advice about arrays works. That about CUDA arrays is followed in device_scenarios.py."""

import numpy as np

import fillox as fx
from tests.support.advice import advised, follow, way_out

NORMAL = fx.Normal()


def fills(out, **options):
    return lambda: fx.fill(out, NORMAL, seed=0, **options)


BROADCAST = np.broadcast_to(np.zeros(3), (2, 3))

test_arrays = follow(
    way_out("as a broadcast view has", fills(BROADCAST), fills(BROADCAST.copy())),
    way_out(
        "Fill a native array",
        fills(np.zeros(3, ">f4")),
        lambda: fills(np.zeros(3, "f4"))().astype(">f4"),
    ),
    way_out(
        "Pass the index of the part",
        fills(np.zeros(3), shape=9),
        fills(np.zeros(3), shape=9, index=np.s_[3:6]),
    ),
    way_out("use fillox.sample", fills([0.0] * 3), lambda: fx.sample(3, NORMAL, seed=0)),
)


def test_a_read_only_file_is_copied_or_opened_for_writing(tmp_path):
    np.save(path := tmp_path / "w.npy", np.zeros(3))
    with advised("open its file for writing"):
        fills(np.load(path, "r"))()
    copy = fills(np.load(path, "r").copy())()
    fills(np.load(path, "r+"))().flush()
    assert copy.all()
    assert np.array_equal(np.load(path), copy)
