"""Side streams, and graph capture."""

import numpy as np
import pytest

import fillox as fx
from tests.gpu.common import RULE, SEED, bytes_of, expected

CYCLES = 2_000_000_000
"""About a second of a GPU's clock."""
COUNT = 9999


def test_numba_array_on_a_side_stream(cuda):
    stream = cuda.stream()
    out = fx.fill(cuda.device_array(COUNT, np.float32, stream=stream), RULE, seed=SEED)
    host = out.copy_to_host(stream=stream)
    stream.synchronize()
    assert host.tobytes() == expected(COUNT)


def test_cupy_side_stream_orders_the_fill_without_blocking_the_host(cupy):
    code = """extern "C" __global__ void spin(long long cycles) {
        for (long long start = clock64(); clock64() - start < cycles;);
    }"""
    spin = cupy.RawKernel(code, "spin")
    with cupy.cuda.Stream(non_blocking=True) as stream:
        out = cupy.empty(COUNT, np.float32)
        # The first pass loads each kernel, for which the driver may wait.
        for cycles in 0, CYCLES:
            spin((1,), (1,), (np.int64(cycles),))
            out.fill(-1)
            fx.fill(out, RULE, seed=SEED)
            busy = not stream.done
            stream.synchronize()
    assert busy
    assert out.get().tobytes() == expected(COUNT)


def fill_rows(out, seed=SEED):
    fx.fill_many({i: (row, RULE) for i, row in enumerate(out)}, seed=seed)


def rows_expected(count):
    return b"".join(expected(COUNT, name=i) for i in range(count))


@pytest.mark.parametrize("rows", [1, 3], ids=["one launch", "a batch"])
def test_torch_side_stream_orders_the_fill_without_blocking_the_host(torch, rows):
    stream = torch.cuda.Stream()
    with torch.cuda.stream(stream):
        out = torch.empty(rows, COUNT, device="cuda")
        for cycles in 0, CYCLES:
            torch.cuda._sleep(cycles)
            out.fill_(-1)
            fill_rows(out)
            busy = not stream.query()
            stream.synchronize()
    assert bytes_of(out) == rows_expected(rows)
    assert busy


@pytest.mark.parametrize("rows", [1, 3], ids=["one fill", "fill_many"])
def test_torch_graph_replays_fills(torch, rows):
    out, graph = torch.empty(rows, COUNT, device="cuda"), torch.cuda.CUDAGraph()
    fill_rows(out, seed=0)
    with torch.cuda.graph(graph):
        fill_rows(out)
    out.zero_()
    graph.replay()
    assert bytes_of(out) == rows_expected(rows)


def test_a_fill_that_a_graph_cannot_take_is_refused_and_spoils_nothing(torch):
    out, graph = torch.zeros(9, 9, device="cuda"), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        with pytest.raises(RuntimeError, match="cannot capture"):
            fx.fill(out, fx.identity(), seed=SEED)
        fx.fill(out, RULE, seed=SEED)
    graph.replay()
    assert bytes_of(out) == expected((9, 9))
