"""Checks whatever is passed as `out`, and describes its memory. Nothing here fills."""

import sys
from collections.abc import Mapping
from typing import Any

import numpy as np

from fillox.engine.core.buffer import Buffer, array_buffer
from fillox.engine.core.dtypes import as_dtype
from fillox.engine.core.part import Part, part_held_by
from fillox.engine.core.placement import require_no_overlap
from fillox.engine.process.forks import imported


class Outputs:
    """Those of one call."""

    _tensors: Any = None

    def describe(self, out: Any, shape: Any = None, index: Any = None) -> tuple[Buffer, Part]:
        """The memory to write, and the part of the whole tensor that belongs there."""
        if isinstance(out, np.ndarray):
            buffer = array_buffer(out)
            as_dtype(buffer.dtype, "out's dtype")
            if buffer.gaps is not None:
                require_no_overlap(buffer.shape, buffer.gaps, buffer.dtype.itemsize)
            if not out.flags.writeable:
                raise ValueError("out is read-only. Fill a copy, or open its file for writing.")
        elif isinstance(out, getattr(sys.modules.get("torch"), "Tensor", ())):
            self._tensors = self._tensors or imported("fillox._buffers.tensor").Tensors()
            return self._tensors.describe(out, shape, index)  # type: ignore[no-any-return]
        elif isinstance(getattr(out, "__cuda_array_interface__", None), Mapping):
            buffer = imported("fillox._buffers.device").interface_buffer(out)
        else:
            raise TypeError(
                "out must be a NumPy array, a torch tensor or a writable CUDA array, "
                f"got {type(out).__name__}. For a new array use fillox.sample."
            )
        return buffer, part_held_by(buffer.shape, shape, index)

    def finish(self) -> None:
        """Call it once they have been written."""
        if self._tensors:
            self._tensors.finish()
