"""`fill_many`, down to the driver. test_device.py runs these where the driver is a fake."""

import numpy as np
import pytest

import fillox as fx
from fillox.engine.cuda import fill
from fillox.engine.cuda.geometry import Grid
from tests.engine.cuda.fake_driver import OUT_OF_MEMORY, Work, driver
from tests.engine.cuda.memory import POISON
from tests.fillox.buffers.device_scenarios import RULE, SEED, Foreign


def queued_by(fills):
    """The work that gives each of them the CPU's bytes."""
    driver.queued.clear()
    driver.calls.clear()
    held = set(driver.memory.allocations)
    fx.fill_many(fills, seed=SEED)
    assert [name for name, (out, rule) in fills.items() if not out.holds(rule, name=name)] == []
    assert set(driver.memory.allocations) == held
    assert not [name for name in driver.calls if "Synchronize" in name]
    return driver.queued


def batch_on(stream):
    return [Work(what, 0, stream) for what in ("allocate", "copy", "launch", "free")]


def view(whole, start, count):
    piece = Foreign((count,), whole.dtype)
    piece.host = whole.host[start : start + count]
    piece.interface["data"] = whole.memory.address + start * whole.dtype.itemsize, False
    return piece


@pytest.mark.parametrize("count", [2, 3, 300])
def test_any_number_of_tensors_of_one_spec_take_one_launch(count):
    sizes = np.resize([1, 1024, 1025, 7, 4, 5003, 2], count).tolist()
    fills = {i: (Foreign((size,)), fx.Normal(i, 1 + i)) for i, size in enumerate(sizes)}
    assert queued_by(fills) == batch_on(0)


@pytest.mark.parametrize("grid", [Grid(), Grid(32, 3, 32, 64)], ids=str)
@pytest.mark.parametrize(("rule", "dtype"), [(fx.Uniform(), "bfloat16"), (fx.Poisson(30), "int64")])
def test_neighbours_in_one_allocation_keep_to_their_own_bytes(monkeypatch, grid, rule, dtype):
    monkeypatch.setattr(fill, "GRID", grid)
    whole, spans = Foreign((4000,), dtype), [(1, 2), (3, 1), (4, 3001), (3005, 16), (3021, 978)]
    assert queued_by({i: (view(whole, *span), rule) for i, span in enumerate(spans)}) == batch_on(0)
    assert set(whole.host[[0, -1]].tobytes()) == {POISON}


def test_each_spec_stream_and_device_has_its_own_launch():
    side, fills = driver.new_stream(0), {}
    for i in range(3):
        fills[f"weight {i}"] = Foreign(strides=(28, 4)), fx.kaiming_normal()
        fills[f"bias {i}"] = Foreign((9,)), fx.Constant(i)
        fills[f"side {i}"] = Foreign(stream=side), RULE
    fills |= {"transposed": (Foreign(order="F"), RULE), "elsewhere": (Foreign(device=1), RULE)}
    alone = Work("launch", 0, 0), Work("launch", 1, 0)
    assert queued_by(fills) == [alone[0], *batch_on(0), *batch_on(0), *batch_on(side), alone[1]]


def test_arrays_of_the_host_can_be_among_them():
    first, host, last = Foreign(), np.empty((5, 7), np.float32), Foreign()
    fx.fill_many({0: (first, RULE), 1: (host, RULE), 2: (last, RULE)}, seed=SEED)
    expected = [fx.sample((5, 7), RULE, seed=SEED, name=i) for i in range(3)]
    assert np.array_equal([first.host, host, last.host], expected)


def test_where_outputs_overlap_the_last_one_stays():
    whole, expected = Foreign((40,)), np.empty(40, np.float32)
    spans = {"a": (10, 30), "b": (0, 20), "c": (15, 3)}
    fx.fill_many({name: (view(whole, *span), RULE) for name, span in spans.items()}, seed=SEED)
    for name, (start, count) in spans.items():
        fx.fill(expected[start : start + count], RULE, seed=SEED, name=name)
    assert np.array_equal(whole.host, expected)


def test_a_driver_whose_table_would_mean_a_wait_gets_a_launch_for_each():
    fills = {i: (Foreign(device=1), RULE) for i in range(3)}
    assert queued_by(fills) == [Work("launch", 1, 0)] * 3


def test_so_does_a_gpu_whose_memory_is_full(monkeypatch):
    monkeypatch.setattr(type(driver), "cuMemAllocFromPoolAsync", lambda *_: OUT_OF_MEMORY)
    assert queued_by({i: (Foreign(), RULE) for i in range(3)}) == [Work("launch", 0, 0)] * 3


def test_a_graph_captures_a_launch_for_each():
    side = driver.new_stream(0)
    outs, driver.capturing[side] = [Foreign(stream=side) for _ in range(3)], []
    fx.fill_many({i: (out, RULE) for i, out in enumerate(outs)}, seed=SEED)
    for launch in driver.capturing.pop(side):
        launch()
    assert all(out.holds(name=i) for i, out in enumerate(outs))
