"""What only a real GPU can show. `python -m asv_bench.gpu_check` runs these."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import fillox as fx
from fillox._check.cases import cases
from fillox._check.run import check, fill_on_gpu
from fillox.engine.cuda import runtime

RULE, SEED = fx.Normal(0.5, 2), (1 << 127) + 9
CYCLES = 2_000_000_000
"""About a second of a GPU's clock."""


@pytest.fixture(autouse=True, scope="module")
def _gpu():
    try:
        runtime.current_device()
    except (ImportError, RuntimeError) as error:
        pytest.skip(str(error))


@pytest.fixture
def torch():
    torch = pytest.importorskip("torch")
    if not torch.cuda.is_available():
        pytest.skip("this build of torch has no CUDA")
    return torch


@pytest.fixture
def cupy():
    return pytest.importorskip("cupy")


def expected(shape, rule=RULE, **arguments):
    return fx.sample(shape, rule, seed=SEED, **arguments).tobytes()


def bytes_of(tensor):
    import torch

    return tensor.detach().cpu().contiguous().view(torch.uint8).numpy().tobytes()


def test_every_case_gives_its_pinned_digest():
    assert check("cuda", cases())


@pytest.mark.parametrize("dtype", ["float64", "float32", "float16", "bfloat16"])
@pytest.mark.parametrize(
    "rule",
    [fx.Uniform(-1, 3), RULE, fx.TruncatedNormal(low=-3, high=5), fx.LogNormal(), fx.Exponential()],
    ids=repr,
)
def test_fifty_million_values_equal_the_cpus(rule, dtype):
    out = np.zeros(50_000_003, dtype)
    fill_on_gpu(out, rule, seed=SEED)
    cpu = fx.sample(out.shape, rule, seed=SEED, dtype=dtype)
    assert np.array_equal(out.view(np.uint8), cpu.view(np.uint8))


def test_numba_array_on_a_side_stream():
    cuda = runtime.numba_cuda()
    stream = cuda.stream()
    out = fx.fill(cuda.device_array((30, 21), np.float32, stream=stream), RULE, seed=SEED)
    host = out.copy_to_host(stream=stream)
    stream.synchronize()
    assert host.tobytes() == expected((30, 21))


def test_cupy_views_and_parts(cupy):
    whole = cupy.zeros((40, 64), np.float32)
    index = np.s_[[7, 1, 1, -1] * 8, 5:25]
    view = fx.fill(whole[::-2, 1::2].T, RULE, seed=SEED, shape=(9, 1 << 40), index=index)
    assert view.get().tobytes() == expected((9, 1 << 40), index=index)
    assert int(cupy.count_nonzero(whole)) == view.size


def test_cupy_side_stream_orders_the_fill_without_blocking_the_host(cupy):
    code = """extern "C" __global__ void spin(long long cycles) {
        for (long long start = clock64(); clock64() - start < cycles;);
    }"""
    spin = cupy.RawKernel(code, "spin")
    with cupy.cuda.Stream(non_blocking=True) as stream:
        out = cupy.empty(1 << 20, np.float32)
        # The first pass loads each kernel, for which the driver may wait.
        for cycles in 0, CYCLES:
            spin((1,), (1,), (np.int64(cycles),))
            out.fill(-1)
            fx.fill(out, RULE, seed=SEED)
            busy = not stream.done
            stream.synchronize()
    assert busy
    assert out.get().tobytes() == expected(1 << 20)


def test_torch_side_stream_orders_the_fill_without_blocking_the_host(torch):
    stream = torch.cuda.Stream()
    with torch.cuda.stream(stream):
        out = torch.empty(1 << 20, device="cuda")
        for cycles in 0, CYCLES:
            torch.cuda._sleep(cycles)
            out.fill_(-1)
            fx.fill(out, RULE, seed=SEED)
            busy = not stream.query()
            stream.synchronize()
    assert busy
    assert bytes_of(out) == expected(1 << 20)


@pytest.mark.parametrize("rule", [fx.kaiming_normal(), fx.orthogonal(), fx.sparse(0.4)], ids=repr)
def test_torch_bfloat16_parameter_with_other_strides(torch, rule):
    out = torch.nn.Parameter(torch.zeros(70, 33, dtype=torch.bfloat16, device="cuda").T)
    assert bytes_of(fx.fill(out, rule, seed=SEED)) == expected((33, 70), rule, dtype="bfloat16")


def test_torch_graph_replays_a_fill(torch):
    out, graph = fx.fill(torch.empty(999, device="cuda"), RULE, seed=0), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        fx.fill(out, RULE, seed=SEED)
    out.zero_()
    graph.replay()
    assert bytes_of(out) == expected(999)


def test_new_thread_fills_each_device_and_keeps_its_current_one(torch):
    def fill(out):
        before = runtime.current_device()
        fx.fill(out, RULE, seed=SEED)
        return runtime.current_device() == before

    for ordinal in range(torch.cuda.device_count()):
        out = torch.zeros(999, device=f"cuda:{ordinal}")
        with ThreadPoolExecutor(1) as pool:
            assert pool.submit(fill, out).result()
        assert bytes_of(out) == expected(999)


@pytest.mark.parametrize("pitch", [0, 16], ids=["contiguous", "padded rows"])
def test_buffer_of_over_2_to_the_32_elements_equals_the_cpus_throughout(torch, pitch):
    shape, rule = (4100, 1 << 20), fx.Integers(1, 200)
    whole = torch.zeros(shape[0], shape[1] + pitch, dtype=torch.uint8, device="cuda")
    out = fx.fill(whole[:, : shape[1]], rule, seed=SEED)
    for start in range(0, shape[0], 410):
        rows = slice(start, start + 410)
        cpu = fx.sample(shape, rule, seed=SEED, dtype="uint8", index=rows)
        assert torch.equal(out[rows], torch.from_numpy(cpu).cuda())
    assert not whole[:, shape[1] :].any()
