"""MKL's vector statistics library, from the `mkl` wheel, with a stream for each thread."""

import ctypes
from collections.abc import Callable, Iterable
from functools import cache
from importlib import metadata

import numpy as np

from fillox._bench.cases import Workload, on_threads
from fillox._bench.turns import Run
from fillox.engine.core.dtypes import Array

_GENERATORS = {"ARS5": 15 << 20, "SFMT": 13 << 20, "Philox": 16 << 20}
_ROUTINES = {
    "uniform": ("Uniform", 0),
    "normal": ("Gaussian", 2),
    "exponential": ("Exponential", 0),
}
"""Each with its fastest method. For the normal that is the inverse CDF."""
_SEQUENTIAL = 1
_LONGEST_CALL = 1 << 30


@cache
def _library() -> ctypes.CDLL:
    files = [file for file in metadata.files("mkl") or [] if "mkl_rt." in file.name]
    library = ctypes.CDLL(str(next(file for file in files if file.suffix != ".lib").locate()))
    library.MKL_Set_Threading_Layer(_SEQUENTIAL)
    return library


def _succeed(status: int) -> None:
    if status:
        raise RuntimeError(f"MKL failed with status {status}.")


def runs(case: Workload, out: Array, threads: int) -> dict[str, Run]:
    if case.kind not in _ROUTINES:
        return {}
    name, method = _ROUTINES[case.kind]
    letter, number = ("s", ctypes.c_float) if out.itemsize == 4 else ("d", ctypes.c_double)
    return routine_runs(f"v{letter}Rng{name}", method, lambda _: map(number, (0, 1)), out, threads)


def routine_runs(
    name: str,
    method: int,
    parameters: Callable[[Array], Iterable[object]],
    out: Array,
    threads: int,
) -> dict[str, Run]:
    """One for each generator. `parameters` gives those of a piece of `out`."""
    routine = getattr(_library(), name)

    def fill(stream: ctypes.c_void_p, share: Array) -> None:
        for piece in np.array_split(share, share.size // _LONGEST_CALL + 1):
            address = ctypes.c_void_p(piece.ctypes.data)
            _succeed(routine(method, stream, piece.size, address, *parameters(piece)))

    def new_stream(generator: int, seed: int) -> ctypes.c_void_p:
        stream = ctypes.c_void_p()
        _succeed(_library().vslNewStream(ctypes.byref(stream), generator, seed))
        return stream

    return {
        f"MKL {label}": on_threads(fill, [new_stream(code, i) for i in range(threads)], out)
        for label, code in _GENERATORS.items()
    }
