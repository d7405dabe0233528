"""Turns each operator that a constructor calls into an expression."""

from copy import deepcopy
from functools import lru_cache
from typing import Any

import torch

from fillox.torch import _private
from fillox.torch._graph.draws import rule_of
from fillox.torch._graph.evaluate import broadcast
from fillox.torch._graph.region import Region
from fillox.torch._graph.values import Filled, Unset, converted, flattened
from fillox.torch._private import aten, invoke, signature
from fillox.torch._recording.cells import Cell, link, reinterpreted
from fillox.torch._recording.context import notes, refusal
from fillox.torch._recording.initialisers import is_foreign
from fillox.torch._recording.lazy import (
    Lazy,
    answer,
    draw,
    known,
    tickets,
    value_of,
    write,
)
from fillox.torch._recording.metas import (
    CPU,
    META,
    fresh,
    holding,
    on_meta,
    take_meta,
)
from fillox.torch._recording.steps import call_of, defer, rehearse, result_of, run_now, step

_EMPTY = {"empty", "empty_like", "empty_strided", "empty_permuted"}
_EMPTY |= {"new_empty", "new_empty_strided"}
_FILLS = {"zeros": 0, "zeros_like": 0, "new_zeros": 0, "zero_": 0}
_FILLS |= {"ones": 1, "ones_like": 1, "new_ones": 1}


def record_operator(operator: Any, given: dict[str, Any]) -> Any:
    name = (traits := signature(operator)).name
    first: Any = given.get("self")
    tensors = (x for x in flattened(given.values()) if isinstance(x, torch.Tensor))
    reals = [x for x in tensors if type(x) is not Lazy]
    if given.get("layout") not in (None, torch.strided):
        raise refusal("Sparse, nested and quantized tensors cannot be recorded.")
    for tensor in reals:
        if issubclass(type(tensor), torch.nn.Parameter) and tensor.layout == torch.strided:
            notes().outside_memory.add(tensor.untyped_storage())
    if _stays_on_meta(given, reals):
        if traits.written and isinstance(first, Lazy):
            raise refusal("The factory copies out of a meta tensor, which has no values.")
        return invoke(operator, on_meta(operator, given))
    if operator is aten.lift_fresh.default:
        return first if isinstance(first, Lazy) else _lifted(given["self"])
    if name in ("equal", "allclose") or (
        name == "_local_scalar_dense" and first.dtype == torch.bool
    ):
        return answer(operator, given)
    if traits.is_view:
        return _view(operator, given) if isinstance(first, Lazy) else invoke(operator, given)
    if traits.changes_layout:
        return _change_layout(operator, given)
    if name in _EMPTY:
        return fresh(invoke(operator, on_meta(operator, given)))
    if traits.is_random:
        return _random(operator, given)
    if "out" not in given and (moved := _move(operator, name, given)) is not None:
        return moved
    return step(operator, given)


def _stays_on_meta(given: dict[str, Any], tensors: list[torch.Tensor]) -> bool:
    if given.get("device") is not None:
        return bool(given["device"].type == "meta")
    return any(x.device == META for x in tensors)


def _borrowing(real: torch.Tensor) -> Lazy:
    size = real.untyped_storage().nbytes() // real.element_size()
    storage = torch.empty(size, dtype=real.dtype, device=META)
    meta = storage.as_strided(real.shape, real.stride(), real.storage_offset())
    return Lazy.on(meta, Cell(Unset((size,), real.dtype), real.as_strided((size,), (1,), 0)))


def deep_copy(real: torch.Tensor, memo: dict[Any, Any]) -> Lazy:
    """`copy.deepcopy` of a tensor from outside. Views of one storage stay views of one storage."""
    with _private.unrecorded():
        meta, cell, _ = _borrowing(real.detach())._fillox
    key = real.untyped_storage(), real.dtype
    if key not in memo:
        memo[key] = Cell(known(cell.borrowed))  # type: ignore[arg-type]
    copy = memo[id(real)] = Lazy.on(meta, memo[key]).requires_grad_(real.requires_grad)
    copy.grad = deepcopy(real.grad, memo)
    vars(copy).update(deepcopy(vars(real), memo))
    return copy  # type: ignore[return-value]


def _lifted(real: torch.Tensor) -> Lazy:
    tensor = _borrowing(real)
    if not real.untyped_storage().resizable():
        # The array would not see the write.
        tensor._fillox.cell.frozen_because = "shares its memory with a NumPy array. Clone it first"
    return tensor


def _view(operator: Any, given: dict[str, Any]) -> Any:
    meta, cell, _ = given["self"]._fillox
    if operator is aten.detach.default:
        return Lazy.on(meta, cell)
    result = invoke(operator, on_meta(operator, given))
    if operator.overloadpacket in (aten.view_as_real, aten.view_as_complex):
        twin = holding(result, reinterpreted(value_of(given["self"])))
        link(cell, Region.of(given["self"]), twin._fillox.cell, Region.of(twin))
        return twin
    metas = list(flattened([result]))
    if any(x.dtype != cell.value.dtype or x.is_conj() or x.is_neg() for x in metas):
        # It reads the same bytes in another way, so it is kept as a copy that cannot go stale.
        call = call_of(operator, given, ())
        copy = holding(result.resolve_conj().resolve_neg(), result_of(result, call, 0))
        for frozen in cell, copy._fillox.cell:
            frozen.frozen_because = f"shares its memory through {operator}. Clone it first"
        return copy
    return converted(result, torch.Tensor, lambda meta: Lazy.on(meta, cell))


def _change_layout(operator: Any, given: dict[str, Any]) -> Any:
    tensor = given["self"]
    source: Any = given.get("source")
    if not isinstance(tensor, Lazy):
        return invoke(operator, given)
    if isinstance(source, torch.UntypedStorage):
        real = torch.empty(0, dtype=tensor.dtype, device=CPU)
        tensor.become(_borrowing(invoke(operator, given | {"self": real})))
    elif operator.overloadpacket is aten.set_:
        if operator is not aten.set_.source_Tensor:
            raise refusal(f"{operator} cannot be recorded. Assign to .data instead.")
        tensor.data = source
    else:
        take_meta(tensor, invoke(operator, on_meta(operator, given)))
    return tensor


def _random(operator: Any, given: dict[str, Any]) -> Any:
    if is_foreign(given.get("generator")):
        return run_now(operator, given)
    given = {name: x for name, x in given.items() if name != "generator"}
    if operator.overloadpacket is aten.normal and "size" not in given and "out" not in given:
        mean, std = given["mean"], given.get("std", 1.0)
        meta = invoke(operator, on_meta(operator, given))
        standard = fresh(meta)
        _random(aten.normal_.default, {"self": standard})
        scaled = step(aten.mul.Tensor, {"self": standard, "other": std})
        return step(aten.add.Tensor, {"self": scaled, "other": mean})
    out = given["self"] if signature(operator).written == ("self",) else None
    if out is None:
        meta, _ = rehearse(operator, given)
        if not isinstance(meta, torch.Tensor) or not meta.is_meta:
            return defer(operator, given, next(tickets))
        out = given["out"] if "out" in given else fresh(meta)
        if out.shape != meta.shape:
            take_meta(out, meta)
    if rule := rule_of(operator, given, out.dtype):
        draw(out, rule)
        return out
    if signature(operator).written == ("self",):
        # An operator such as cauchy_ overwrites its tensor without reading it. Its other operands
        # may be views of that tensor.
        given = {name: converted(x, Lazy, _snapshot) for name, x in given.items()} | {"self": out}
        write(out, Filled(tuple(out.shape), out.dtype, 0))
    return defer(operator, given, next(tickets))


def _snapshot(tensor: Lazy) -> Lazy:
    return Lazy.holding(value_of(tensor))


def _stored(number: Any, dtype: torch.dtype) -> Any:
    return torch.empty((), dtype=dtype, device=CPU).fill_(number).item()


_stored_int = lru_cache(maxsize=64)(_stored)


def _move(operator: Any, name: str, given: dict[str, Any]) -> torch.Tensor | None:
    """The result of an operator that only sets or copies elements. None for any other."""
    first: Any = given.get("self")
    number: Any = _FILLS.get(name, given.get("fill_value", given.get("value")))
    if name in ("clone", "_to_copy"):
        if first.device == META:
            raise refusal("The factory copies out of a meta tensor, which has no values.")
        return holding(invoke(operator, on_meta(operator, given)), value_of(first))
    if name == "copy_" or (name == "fill_" and isinstance(number, torch.Tensor)):
        write(first, broadcast(value_of(given.get("src", number)), tuple(first.shape)))
        return first  # type: ignore[no-any-return]
    if name in _FILLS or name in ("fill_", "full", "full_like", "new_full"):
        in_place = name.endswith("_")
        out = first if in_place else fresh(invoke(operator, on_meta(operator, given)))
        stored = (_stored_int if type(number) is int else _stored)(number, out.dtype)
        write(out, Filled(tuple(out.shape), out.dtype, stored))
        return out
    if name in ("cat", "stack"):
        out = fresh(invoke(operator, on_meta(operator, given)))
        meta, cell, _ = out._fillox
        write(out, Filled(tuple(out.shape), out.dtype, 0))
        axis, start = given.get("dim", 0), 0
        for piece in (x for x in given["tensors"] if x.numel()):
            length = piece.shape[axis] if name == "cat" else 1
            place = meta.narrow(axis, start, length)
            write(Lazy.on(place if name == "cat" else place.squeeze(axis), cell), value_of(piece))
            start += length
        return out
    return None
