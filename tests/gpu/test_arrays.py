"""torch's, CuPy's and Numba's arrays."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import fillox as fx
from fillox.engine.cuda import runtime
from tests.gpu.common import IS_SMALL, RULE, SEED, bytes_of, expected


def test_numba_view(cuda):
    whole = cuda.to_device(np.zeros((30, 21), np.float32))
    fx.fill(whole[:, 2:9], RULE, seed=SEED)
    assert whole.copy_to_host()[:, 2:9].tobytes() == expected((30, 7))


def test_cupy_views_and_parts(cupy):
    whole = cupy.zeros((40, 64), np.float32)
    index = np.s_[[7, 1, 1, -1] * 8, 5:25]
    view = fx.fill(whole[::-2, 1::2].T, RULE, seed=SEED, shape=(9, 1 << 40), index=index)
    assert view.get().tobytes() == expected((9, 1 << 40), index=index)
    assert np.count_nonzero(whole.get()) == 32 * 20


@pytest.mark.parametrize("rule", [fx.kaiming_normal(), fx.orthogonal()], ids=["normal", "copied"])
def test_torch_bfloat16_parameter_with_other_strides(torch, rule):
    out = torch.nn.Parameter(torch.zeros(70, 33, dtype=torch.bfloat16, device="cuda").T)
    assert bytes_of(fx.fill(out, rule, seed=SEED)) == expected((33, 70), rule, dtype="bfloat16")


def test_one_librarys_array_as_the_parameter_of_anothers(torch, cupy):
    scales = np.arange(1, 100, dtype=np.float32)
    out = fx.fill(torch.empty(99, device="cuda"), fx.Rayleigh(cupy.asarray(scales)), seed=SEED)
    assert bytes_of(out) == expected(99, fx.Rayleigh(scales))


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
    shape, rule = (4100, 16 if IS_SMALL else 1 << 20), fx.Integers(1, 200)
    whole = torch.zeros(shape[0], shape[1] + pitch, dtype=torch.uint8, device="cuda")
    out = fx.fill(whole[:, : shape[1]], rule, seed=SEED)
    for start in range(0, shape[0], 410):
        rows = slice(start, start + 410)
        cpu = fx.sample(shape, rule, seed=SEED, dtype="uint8", index=rows)
        assert torch.equal(out[rows], torch.from_numpy(cpu).cuda())
    assert not whole[:, shape[1] :].any()
