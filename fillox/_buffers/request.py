"""The arguments of one `fill`, as an adapter receives them."""

from typing import Any, NamedTuple

from fillox.engine.checks import integer
from fillox.engine.distributions.base import Rule
from fillox.engine.dtypes import as_dtype
from fillox.engine.part import Part, Shape, part_held_by
from fillox.engine.stream import Seed, Stream, as_stream
from fillox.engine.tensor import Tensor, resolve


def as_threads(threads: int | None) -> int | None:
    return None if threads is None else integer("threads", threads, least=1)


class Request(NamedTuple):
    rule: Rule
    seed: Seed
    name: str = ""
    shape: Any = None
    selection: Any = None
    """`fill`'s `index`."""
    threads: int | None = None

    def accept(self, out_shape: Shape, out_dtype: Any) -> tuple[Tensor, Part, Stream]:
        """Check the request against its output. It may advance a Generator, so call it last."""
        part = part_held_by(out_shape, self.shape, self.selection)
        tensor = resolve(self.rule, part.whole, as_dtype(out_dtype, "out's dtype"))
        return tensor, part, as_stream(self.seed, self.name)
