"""`fill` and `add` as the operators `torch.ops.fillox.fill` and `add`, which graphs can hold.

Exported programs store these calls, so the schemas can only gain arguments that have defaults.
torch.compile traces `_emit`, which does only arithmetic on ints, so that they stay dynamic.
"""

import dataclasses
import math
import operator
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch

from fillox import _fill, _untraced
from fillox._buffers.stand_ins import may_stand_in
from fillox._parse.rules import parse_rule
from fillox.engine.core.checks import literal
from fillox.engine.core.stream import PLAIN, GeneratorName, Stream
from fillox.engine.elementwise.parameters import Local, unmarked
from fillox.schemes.layouts import Axes
from fillox.torch._private import is_exporting_strictly

_WORD = 1 << 32
_jit: Any = torch.jit
_ARGUMENTS = """
    Tensor(a!) out, str rule, str[] fields, Tensor[] arrays, SymInt[] seed, int rounds,
    str generator, str name, SymInt? number, SymInt[]? shape, str[] index, SymInt[] bounds,
    Tensor[] indices, int? threads
"""
"""`rule` is a repr without the `fields`, such as "lam" or "Local lam", that `arrays` hold. The seed
is four words, least significant first. `number` is a name that is an int. Each entry of `index` is
"...", "array", "range", "int" or a slice such as "int::", whose ints are the next `bounds`."""


def _run(
    out: torch.Tensor,
    rule: str,
    fields: list[str],
    arrays: list[torch.Tensor],
    seed: list[int],
    rounds: int,
    generator: GeneratorName,
    name: str,
    number: int | None,
    shape: list[int] | None,
    index: list[str],
    bounds: list[int],
    indices: list[torch.Tensor],
    threads: int | None,
    scale: float | None = None,
) -> None:
    given = {
        field.removeprefix("Local "): Local(array) if " " in field else array
        for field, array in zip(fields, arrays, strict=True)
    }
    numbers, lists = iter(bounds), iter(indices)
    joined = sum(word * _WORD**place for place, word in enumerate(seed))
    options: dict[str, Any] = {
        "seed": Stream(joined, rounds, generator),
        "name": name if number is None else number,
        "shape": shape,
        "index": tuple(_entry(form, numbers, lists) for form in index) or None,
        "threads": threads,
    }
    if scale is None:
        _fill.fill(out, parse_rule(rule, **given), **options)
    else:
        _fill.add(out, parse_rule(rule, **given), scale=scale, **options)


def _entry(form: str, numbers: Iterator[int], lists: Iterator[torch.Tensor]) -> Any:
    if form in ("...", "array"):
        return ... if form == "..." else next(lists).numpy(force=True)
    if form == "range":
        return range(next(numbers), next(numbers), next(numbers))
    bounds = [next(numbers) if word else None for word in form.split(":")]
    return slice(*bounds) if ":" in form else bounds[0]


for _name, _more in ("fillox::fill", ""), ("fillox::add", ", float scale"):
    torch.library.define(_name, f"({' '.join(_ARGUMENTS.split())}{_more}) -> ()")
    torch.library.impl(_name, "default", _run)
    torch.library.impl(_name, "Meta", lambda *_: None)


def _emit(
    out: Any, rule: Any, seed: Any, name: Any, shape: Any, index: Any, threads: Any, *scale: Any
) -> bool:
    """Call the operator, unless it cannot take these arguments."""
    generator, rounds = PLAIN
    if isinstance(seed, Stream):
        seed, rounds, generator = seed.seed, seed.rounds, seed.generator
    sizes = (shape,) if _is_int(shape) else shape
    is_shape = sizes is None or (isinstance(sizes, (tuple, list)) and all(map(_is_int, sizes)))
    is_named = _is_int(seed) and (isinstance(name, str) or _is_int(name))
    is_scaled = all(isinstance(x, float) or _is_int(x) for x in scale)
    if _jit.is_tracing() or not (_is_plain(out) and is_shape and is_named and is_scaled):
        return False
    if not getattr(type(rule), "_is_ours", False):
        # torch.compile would turn a user's NumPy calls into torch's, which round otherwise.
        if (
            torch.compiler.is_dynamo_compiling()
            or isinstance(rule, type)
            or not hasattr(rule, "resolve")
        ):
            return False
        rule = rule.resolve(tuple(int(n) for n in (out.shape if sizes is None else sizes)))
    described, selected = _described(rule), _selected(index)
    if described is None or selected is None:
        return False
    # The last word is not reduced, so that a seed out of range is refused when the graph runs.
    words = [seed % _WORD, seed // _WORD % _WORD, seed // _WORD**2 % _WORD, seed // _WORD**3]
    if _is_int(name) and not -(1 << 63) <= name < 1 << 63:
        name = _text(name)
    names = (name, None) if isinstance(name, str) else ("", name)
    write = torch.ops.fillox.add if scale else torch.ops.fillox.fill
    stream = words, rounds, generator, *names
    write(out.detach(), *described, *stream, sizes, *selected, threads, *scale)
    return True


def _is_int(value: object) -> bool:
    return isinstance(value, (int, torch.SymInt)) and not isinstance(value, bool)


def _is_plain(out: Any) -> bool:
    """A DTensor, or another subclass, would have to know the operators."""
    is_tensor = isinstance(out, torch.Tensor) and not hasattr(out, "__tensor_flatten__")
    if not is_tensor or out.layout != torch.strided:
        return False
    # torch.compile cannot trace is_neg.
    return not (out.is_meta or may_stand_in(out)) and out.resolve_neg().resolve_conj() is out


def _described(rule: Any) -> tuple[str, list[str], list[Any]] | None:
    if not getattr(type(rule), "_is_ours", False):
        return None
    written, fields, arrays, referring = [], [], [], getattr(rule, "_arrays", ())
    for field in (x.name for x in dataclasses.fields(rule) if x.init):
        value = getattr(rule, field)
        if isinstance(value, (Local, torch.Tensor, np.ndarray)) or field in referring:
            fields.append(f"Local {field}" if isinstance(value, Local) else field)
            arrays.append(_as_tensor(unmarked(value)))
        else:
            written.append(f"{field}={_text(value)}")
    is_whole = all(x is not None for x in arrays)
    return (f"{_title(type(rule))}({', '.join(written)})", fields, arrays) if is_whole else None


def _text(value: Any) -> str:
    """`literal`, by steps that make torch.compile fix a number that it had made dynamic."""
    if isinstance(value, tuple):
        return f"({''.join([_text(x) + ',' for x in value])})"
    if isinstance(value, Axes):
        return f"Axes{_text((value.in_axes, value.out_axes, value.batch_axes))}"
    if isinstance(value, float):
        return repr(math.ldexp(value, 0))
    if isinstance(value, complex):
        return literal(value)
    return repr(operator.index(value) if _is_int(value) else value)


def _as_tensor(array: Any) -> torch.Tensor | None:
    if isinstance(array, torch.Tensor):
        return array.detach()
    if isinstance(array, list):
        return torch.tensor(array)
    # A strict export keeps a fake tensor in an array's place, and the operator would not run.
    is_strict = is_exporting_strictly()
    return (
        torch.from_numpy(array.copy()) if isinstance(array, np.ndarray) and not is_strict else None
    )


def _title(kind: type) -> str:
    package, _, framework = kind.__module__.rpartition(".")
    return f"{framework}.{kind.__name__}" if package.endswith("compat") else kind.__name__


def _selected(index: Any) -> tuple[list[str], list[Any], list[Any]] | None:
    bounds: list[Any] = []
    forms, indices = [], []
    for entry in () if index is None else index if isinstance(index, tuple) else (index,):
        if isinstance(entry, (torch.Tensor, np.ndarray, list)):
            forms.append("array")
            indices.append(_as_tensor(entry))
        elif isinstance(entry, range):
            forms.append("range")
            bounds += [entry.start, entry.stop, entry.step]
        elif entry is Ellipsis:
            forms.append("...")
        else:
            three = (entry.start, entry.stop, entry.step) if isinstance(entry, slice) else (entry,)
            forms.append(":".join("" if x is None else "int" for x in three))
            bounds += [x for x in three if x is not None]
    is_whole = all(map(_is_int, bounds)) and all(forms) and all(x is not None for x in indices)
    return (forms, bounds, indices) if is_whole else None


_untraced.tracing.emit = _emit
