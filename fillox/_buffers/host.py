"""NumPy arrays."""

from fillox._buffers.request import Request
from fillox.engine.dtypes import Array
from fillox.engine.layout import require_no_overlap


def fill_array(out: Array, request: Request) -> None:
    flags = out.flags
    if not flags.forc:
        require_no_overlap(out.shape, out.strides, out.itemsize)
    if not flags.writeable:
        raise ValueError("out is read-only. Fill a copy, or open its file for writing.")
    tensor, part, stream = request.accept(out.shape, out.dtype)
    tensor.writer(stream, request.threads)(out, part)
