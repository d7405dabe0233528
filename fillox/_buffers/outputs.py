"""Checks whatever is passed as `out`, and describes its memory. Nothing here fills."""

import sys
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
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
    _views: list[memoryview] | None = None

    def describe(
        self, out: Any, rule: Any, shape: Any = None, index: Any = None, scale: Any = ()
    ) -> tuple[Buffer, Part]:
        """The memory to write, and the part of the whole tensor that belongs there.

        The rule, and `add`'s scale in a tuple, are for a tensor that is only being recorded.
        """
        if isinstance(out, np.ndarray):
            buffer, is_writable = array_buffer(out), out.flags.writeable
        elif isinstance(out, getattr(sys.modules.get("torch"), "Tensor", ())):
            self._tensors = self._tensors or imported("fillox._buffers.tensor").Tensors()
            return self._tensors.describe(out, rule, shape, index, scale)  # type: ignore[no-any-return]
        elif isinstance(interface := getattr(out, "__cuda_array_interface__", None), Mapping):
            buffer = imported("fillox._buffers.device").interface_buffer(out, interface)
            return buffer, part_held_by(buffer.shape, shape, index)
        else:
            view = self._view_of(out)
            buffer, is_writable = _view_buffer(view), not view.readonly
        as_dtype(buffer.dtype, "out's dtype")
        if buffer.gaps is not None:
            require_no_overlap(buffer.shape, buffer.gaps, buffer.dtype.itemsize)
        if not is_writable:
            raise ValueError("out is read-only. Fill a copy, or open its file for writing.")
        return buffer, part_held_by(buffer.shape, shape, index)

    def _view_of(self, out: Any) -> memoryview:
        # A NumPy scalar has a read-only buffer, but to fill a copy would not help.
        if not isinstance(out, np.generic):
            with suppress(TypeError, BufferError):
                self._views = self._views or []
                self._views.append(memoryview(out))
                return self._views[-1]
        raise TypeError(
            "out must be a NumPy array, a torch tensor, a CUDA array or a writable buffer, "
            f"got {type(out).__name__}. For a new array use fillox.sample."
        )

    def release(self) -> None:
        """Let their owners close or resize them, even while a traceback holds their buffers.

        No thread may still be writing, as one can be after an interrupt.
        """
        for view in self._views or ():
            view.release()

    def finish(self) -> None:
        """Call it once they have been written."""
        if self._tensors:
            self._tensors.finish()
        if self._views:
            self.release()


def _view_buffer(view: memoryview) -> Buffer:
    try:
        # The array must not outlive this line: nothing could take its hold on the memory away.
        buffer = replace(array_buffer(np.asarray(view)), owner=view)
        return replace(buffer, dtype=np.dtype(np.uint8)) if buffer.dtype == "S1" else buffer
    except (ValueError, RuntimeError, BufferError):
        raise TypeError(f"out's buffer must hold numbers, got format {view.format!r}.") from None
