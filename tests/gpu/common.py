import os
from types import SimpleNamespace

import ml_dtypes
import numpy as np

import fillox as fx
from fillox.engine.cuda.compiler import numba_cuda

IS_SMALL, _IS_FEW = (word in os.environ.get("FILLOX_GPU_CHECK", "") for word in ("small", "few"))
BFLOAT16 = np.dtype(ml_dtypes.bfloat16)
RULE, SEED = fx.Normal(0.5, 2), (1 << 127) + 9


def some(cases):
    return list(cases)[: 1 if _IS_FEW else None]


def expected(shape, rule=RULE, **arguments):
    return fx.sample(shape, rule, seed=SEED, **arguments).tobytes()


def bytes_of(tensor):
    import torch

    return tensor.detach().cpu().contiguous().view(-1).view(torch.uint8).numpy().tobytes()


class OnGpu:
    """A C- or Fortran-ordered array of any dtype, in an allocation of exactly its size."""

    def __init__(self, array):
        self._host, self.dtype = array.copy("K"), array.dtype
        self._copy = numba_cuda().to_device(self._host.ravel("K").view(np.uint8))
        layout = {"shape": array.shape, "strides": self._host.strides, "typestr": array.dtype.str}
        self.__cuda_array_interface__ = self._copy.__cuda_array_interface__ | layout

    def run(self, start, count):
        """That many elements from there on, whether or not they exist."""
        whole = self.__cuda_array_interface__
        address = whole["data"][0] + start * self.dtype.itemsize
        piece = whole | {"shape": (count,), "strides": None, "data": (address, False)}
        return SimpleNamespace(__cuda_array_interface__=piece, dtype=self.dtype, owner=self)

    def get(self):
        self._copy.copy_to_host(self._host.ravel("K").view(np.uint8))
        return self._host
