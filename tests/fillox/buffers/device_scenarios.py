"""The public `fill`, down to the driver. test_device.py runs these where the driver is a fake."""

import math
import re
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import ml_dtypes
import numpy as np
import pytest
from numba import cuda

import fillox as fx
from fillox._check.cases import cases, fills
from fillox._check.run import check
from fillox.engine.core.stream import PLAIN
from fillox.engine.cuda import compiler
from fillox.engine.cuda.kernel import Kernel
from fillox.engine.elementwise.base import program
from fillox.engine.generators import spec_of
from tests.engine.cuda.fake_driver import Work, driver
from tests.engine.cuda.interpreter import parse
from tests.engine.cuda.memory import POISON
from tests.support.advice import advised

RULE, SEED = fx.Normal(0.5, 2), (1 << 128) - 12345
FIRST, SECOND = 0x1000, 0x2000
"""The primary contexts of two devices."""


class Foreign:
    """Another library's array, known by its interface alone."""

    def __init__(self, shape=(5, 7), dtype=np.float32, device=0, order="C", **interface):
        self.dtype = np.dtype(dtype)
        self.memory = driver.allocate(math.prod(shape) * self.dtype.itemsize, device)
        self.host = np.ndarray(shape, dtype, self.memory.data, order=order)
        self.interface = {
            "shape": shape,
            "typestr": self.dtype.str,
            "data": (self.memory.address, False),
            "strides": None if order == "C" else self.host.strides,
            "version": 3,
            **interface,
        }

    @property
    def __cuda_array_interface__(self):
        return self.interface

    def holds(self, rule=RULE, shape=None, **more):
        expected = fx.sample(shape or self.host.shape, rule, seed=SEED, dtype=self.dtype, **more)
        return self.host.tobytes() == expected.tobytes()


@pytest.fixture(autouse=True)
def _fresh_thread_state():
    driver.stack.clear()
    driver.calls.clear()
    driver.queued.clear()


def test_first_use_works_from_threads_that_have_no_context():
    def fill(out):
        fx.fill(out, RULE, seed=SEED)
        return out.holds() and not driver.stack

    with ThreadPoolExecutor(2) as pool:
        assert all(pool.map(fill, [Foreign(), Foreign()]))


def test_fill_runs_on_the_arrays_device_and_restores_the_current_one():
    driver.stack[:] = [SECOND, FIRST]
    out = Foreign(device=1)
    assert fx.fill(out, RULE, seed=SEED) is out
    assert out.holds()
    assert driver.queued == [Work("launch", 1, 0)]
    assert driver.stack == [SECOND, FIRST]


def test_launched_code_is_the_code_that_the_other_tests_execute():
    fx.fill(Foreign(), RULE, seed=SEED)
    kernel = Kernel(spec_of(program(RULE, np.dtype(np.float32)).formula, PLAIN), strided=False)
    assert parse(compiler.ptx(kernel, (9, 0))) in map(parse, driver.kernels)


@pytest.mark.parametrize("stream", [None, 1, 2, "side"])
def test_fill_only_queues_one_launch_on_the_exported_stream(stream):
    stream = driver.new_stream(0) if stream == "side" else stream
    fx.fill(Foreign(order="F"), RULE, seed=SEED)
    driver.calls.clear()
    out = Foreign(order="F", stream=stream)
    fx.fill(out, RULE, seed=SEED, shape=(9, 1 << 40), index=np.s_[::-2, -7:])
    assert out.holds(shape=(9, 1 << 40), index=np.s_[::-2, -7:])
    assert driver.queued[1:] == [Work("launch", 0, stream or 0)]
    assert not [name for name in driver.calls if re.search("Sync|Mem|Library", name)]


def test_stream_is_read_once_the_arrays_device_is_current():
    streams = [driver.new_stream(0), driver.new_stream(1)]

    class LikeCupy(Foreign):
        @property
        def __cuda_array_interface__(self):
            return self.interface | {"stream": streams[driver.device]}

    driver.stack[:] = [FIRST]
    fx.fill(LikeCupy(device=1), RULE, seed=SEED)
    assert driver.queued == [Work("launch", 1, streams[1])]


def test_numba_array_is_filled_on_its_own_stream():
    stream = cuda.stream()
    out = cuda.device_array((6, 10), np.float32, stream=stream)
    fx.fill(out[:, 2:9], RULE, seed=SEED)
    assert driver.queued == [Work("launch", 0, int(stream))]
    assert np.array_equal(out.copy_to_host()[:, 2:9], fx.sample((6, 7), RULE, seed=SEED))


def test_torch_tensor_is_filled_on_torchs_current_stream(monkeypatch):
    torch = pytest.importorskip("torch")
    out, side = Foreign(dtype=ml_dtypes.bfloat16, device=1, order="F"), driver.new_stream(1)

    class OnGpu(torch.Tensor):
        """A build of torch without CUDA can make no tensor that says these things."""

        is_cpu, is_cuda, device = False, True, torch.device("cuda", 1)

        def get_device(self):
            return 1

        def data_ptr(self):
            return out.memory.address

    monkeypatch.setattr(torch._C, "_cuda_getCurrentRawStream", {1: side}.get, raising=False)
    monkeypatch.setattr(torch.version, "cuda", "13.0")
    fx.fill(torch.empty(7, 5, dtype=torch.bfloat16).T.as_subclass(OnGpu), RULE, seed=SEED)
    assert out.holds()
    assert driver.queued == [Work("launch", 1, side)]


@pytest.mark.parametrize("shape", [(), (5, 7), (150_001,)])
def test_bfloat16_of_any_size_is_recognised(shape):
    assert fx.fill(Foreign(shape, ml_dtypes.bfloat16), RULE, seed=SEED).holds()


def test_buffer_larger_than_the_grid_is_filled_throughout():
    assert fx.fill(Foreign((400_003,)), fx.Uniform(), seed=SEED).holds(fx.Uniform())


def test_index_table_lives_and_dies_in_stream_order():
    out, index = Foreign(stream=driver.new_stream(0)), np.s_[[8, 0, 0, 3, -1], 3:10]
    fx.fill(out, RULE, seed=SEED, shape=(9, 11), index=index)
    assert out.holds(shape=(9, 11), index=index)
    steps = "allocate", "copy", "launch", "free"
    assert driver.queued == [Work(what, 0, out.interface["stream"]) for what in steps]
    assert not [name for name in driver.calls if "Synchronize" in name]


def test_a_driver_that_cannot_allocate_in_stream_order_frees_once_the_stream_is_done():
    out, index = Foreign(device=1, stream=driver.new_stream(1)), np.s_[[8, 0, 0, 3, -1], 3:10]
    held = set(driver.memory.allocations)
    fx.fill(out, RULE, seed=SEED, shape=(9, 11), index=index)
    assert out.holds(shape=(9, 11), index=index)
    steps = [
        "cuMemAlloc",
        "cuMemcpyHtoDAsync",
        "cuLaunchKernel",
        "cuStreamSynchronize",
        "cuMemFree",
    ]
    assert [name for name in driver.calls if re.search("Mem|Launch|Sync", name)] == steps
    assert set(driver.memory.allocations) == held


def test_a_repeated_fill_asks_the_driver_only_where_it_is():
    driver.stack[:], out = [FIRST], Foreign()
    fx.fill(out, RULE, seed=0)
    driver.calls.clear()
    fx.fill(out, fx.kaiming_normal(), seed=1)
    assert driver.calls == ["cuPointerGetAttribute", *["cuCtxGetCurrent"] * 2, "cuLaunchKernel"]


@pytest.mark.parametrize(
    ("status", "message"), [(3, "forked after CUDA started"), (700, "ILLEGAL_ADDRESS")]
)
def test_a_failure_of_the_driver_is_raised_by_name(monkeypatch, status, message):
    monkeypatch.setattr(type(driver), "cuLaunchKernel", lambda *_: status)
    with pytest.raises(RuntimeError, match=f"cuLaunchKernel failed.*{message}"):
        fx.fill(Foreign(), RULE, seed=SEED)
    assert not driver.stack


@pytest.mark.parametrize(("order", "steps"), [("C", "copy"), ("F", "allocate copy launch free")])
def test_structured_rule_is_copied_on_the_stream(order, steps):
    out = Foreign(order=order, stream=2)
    assert fx.fill(out, fx.identity(), seed=SEED).holds(fx.identity())
    assert driver.queued == [Work(what, 0, 2) for what in steps.split()]


def test_graph_capture_takes_a_launch_but_refuses_a_copy_from_the_host():
    out = Foreign(stream=driver.new_stream(0))
    launches = driver.capturing[out.interface["stream"]] = []
    fx.fill(out, RULE, seed=SEED)
    with advised("Fill before the capture"):
        fx.fill(out, fx.identity(), seed=SEED)
    driver.capturing.clear()
    launches.pop()()
    assert out.holds()
    assert fx.fill(out, fx.identity(), seed=SEED).holds(fx.identity())


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"device": 2}, RuntimeError, r"7\.5 or later, but Interpreter has 7\.0"),
        ({"data": (4096, False)}, ValueError, "not memory that CUDA knows"),
        ({"dtype": np.int32}, TypeError, "gives floats"),
    ],
)
def test_refusal_leaves_memory_context_and_generator_as_they_were(arguments, error, message):
    out, generator = Foreign(**arguments), np.random.default_rng(0)
    with pytest.raises(error, match=message):
        fx.fill(out, RULE, seed=generator)
    assert (out.memory.data == POISON).all()
    assert not driver.stack
    assert generator.random() == np.random.default_rng(0).random()


def test_context_that_is_not_primary_is_refused():
    driver.stack[:] = [FIRST + 1]
    with advised("import pycuda.autoprimaryctx"):
        fx.fill(Foreign(), RULE, seed=SEED)
    assert driver.stack == [FIRST + 1]
    driver.stack[:] = [FIRST]
    assert fx.fill(Foreign(), RULE, seed=SEED).holds()


@pytest.mark.parametrize(
    ("changes", "refusal"),
    [
        ({"data": (4096, True)}, advised("Fill a writable array")),
        ({"mask": SimpleNamespace()}, advised("Use the array that holds its data")),
        ({"strides": (30, 4)}, advised("which a GPU requires. Use a copy")),
        ({"data": (4096, False)}, advised("Pass an array that is alive")),
    ],
)
def test_a_plain_array_can_stand_in_for_an_unfit_one(changes, refusal):
    with refusal:
        fx.fill(Foreign(**changes), RULE, seed=SEED)
    assert fx.fill(Foreign(), RULE, seed=SEED).holds()


def test_an_old_gpu_can_be_given_the_same_bytes_from_the_cpu():
    with advised("Fill an array on the CPU and copy it"):
        fx.fill(Foreign(device=2), RULE, seed=SEED)
    on_cpu = fx.fill(np.empty((5, 7), np.float32), RULE, seed=SEED)
    assert np.array_equal(on_cpu, fx.fill(Foreign(), RULE, seed=SEED).host)


def test_check_passes_on_cuda_names_the_gpu_and_leaves_generators_out():
    labels = "normal-bfloat16-10", "bernoulli-bool-7", "dirac-float64-10", "default_rng_spawn-10"
    lines = []
    assert check("cuda", [case for case in cases() if case.name in labels], lines.append)
    assert "GPU: Interpreter, sm_90, CUDA driver 13.0" in lines
    assert lines[-1] == "All 3 cases on cuda give their pinned digests."
    assert sum(work.what == "launch" for work in driver.queued) == 4


def test_check_moves_the_cases_arrays_to_the_gpu():
    with_arrays = {type(x.rule): x for x in fills() if getattr(x.rule, "_arrays", ())}
    assert len(with_arrays) == 4
    assert with_arrays[fx.Normal].scale is not None
    assert check("cuda", with_arrays.values())
