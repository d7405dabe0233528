"""NumPy arrays."""

from functools import lru_cache

from fillox._buffers.request import Request
from fillox._origin import is_ours
from fillox.engine.cpu.fill import is_small, run_small
from fillox.engine.distributions.base import Elementwise, Rule, program
from fillox.engine.dtypes import Array, DType, as_dtype
from fillox.engine.layout import require_no_overlap
from fillox.engine.part import Shape
from fillox.engine.program import Program
from fillox.engine.stream import as_stream
from fillox.engine.tensor import resolve


@lru_cache(maxsize=1024)
def _checked_program(rule: Rule, shape: Shape, dtype: DType) -> Program | None:
    """For fillox's own rules, which never change. Checking takes longer than a small fill."""
    distribution = resolve(rule, shape, as_dtype(dtype, "out's dtype")).distribution
    return program(distribution, dtype) if isinstance(distribution, Elementwise) else None


def fill_array(out: Array, request: Request) -> None:
    flags = out.flags
    if not flags.forc:
        require_no_overlap(out.shape, out.strides, as_dtype(out.dtype, "out's dtype").itemsize)
    if not flags.writeable:
        raise ValueError("out is read-only. Fill a copy, or open its file for writing.")
    rule, seed, name, shape, selection, threads = request
    # A user's subclass can have state that the equality of its parent does not see.
    if shape is None and selection is None and is_small(out) and is_ours(type(rule)):
        checked = _checked_program(rule, out.shape, out.dtype)  # type: ignore[arg-type]
        if checked:
            run_small(checked, as_stream(seed, name), out)
            return
    tensor, part, stream = request.accept(out.shape, out.dtype)
    tensor.writer(stream, threads)(out, part)
