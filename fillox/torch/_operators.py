"""Turns each operator that a constructor calls into an expression."""

from copy import deepcopy
from dataclasses import replace
from typing import Any

import torch

from fillox.torch import _private
from fillox.torch._draws import folded, rule_of
from fillox.torch._evaluate import broadcast, made_by
from fillox.torch._initialisers import is_foreign
from fillox.torch._lazy import (
    Cell,
    Lazy,
    draw,
    is_reused,
    known,
    outside_memory,
    read,
    refusal,
    tickets,
    value_of,
    write,
)
from fillox.torch._private import aten, invoke, signature
from fillox.torch._survey import is_readable
from fillox.torch._values import Call, Filled, Result, Unset, Value, converted, flattened

SMALL = 1 << 14
"""Steps that need no seed are run at once, up to this many elements."""

_CPU, _META = torch.device("cpu"), torch.device("meta")
_EMPTY = {"empty", "empty_like", "empty_strided", "empty_permuted"}
_EMPTY |= {"new_empty", "new_empty_strided"}
_FILLS = {"zeros": 0, "zeros_like": 0, "new_zeros": 0, "zero_": 0}
_FILLS |= {"ones": 1, "ones_like": 1, "new_ones": 1}
_NEEDS_VALUES = {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape}


def record_operator(operator: Any, given: dict[str, Any]) -> Any:
    name, first = operator.overloadpacket.__name__, given.get("self")
    tensors = [x for x in flattened(given.values()) if isinstance(x, torch.Tensor)]
    if given.get("layout") not in (None, torch.strided):
        raise refusal("Sparse, nested and quantized tensors cannot be recorded.")
    for tensor in tensors:
        if issubclass(type(tensor), torch.nn.Parameter) and tensor.layout == torch.strided:
            outside_memory.get(set()).add(tensor.untyped_storage())
    if _stays_on_meta(given, tensors):
        if signature(operator).written and isinstance(first, Lazy):
            raise refusal("The factory copies out of a meta tensor, which has no values.")
        return invoke(operator, _on_meta(operator, given))
    if operator is aten.lift_fresh.default:
        return first if isinstance(first, Lazy) else _lifted(given["self"])
    if _private.is_view(operator):
        return _view(operator, given) if isinstance(first, Lazy) else invoke(operator, given)
    if torch.Tag.inplace_view in operator.tags or name in ("set_", "resize_", "resize_as_"):
        return _change_layout(operator, given)
    if name in _EMPTY:
        return _fresh(invoke(operator, _on_meta(operator, given)))
    if torch.Tag.nondeterministic_seeded in operator.tags:
        return _random(operator, given)
    if "out" not in given and (moved := _move(operator, name, given)) is not None:
        return moved
    return _step(operator, given)


def _stays_on_meta(given: dict[str, Any], tensors: list[torch.Tensor]) -> bool:
    if given.get("device") is not None:
        return bool(given["device"].type == "meta")
    return any(x.device == _META for x in tensors)


def _meta_of(tensor: torch.Tensor) -> torch.Tensor:
    if isinstance(tensor, Lazy):
        return tensor._fillox.meta.detach()
    return tensor if tensor.is_meta else torch.empty_like(tensor, device=_META)


def _placed(operator: Any, given: dict[str, Any], device: torch.device) -> dict[str, Any]:
    """The arguments for one device. The factory's own choice gives way to that of `materialize`."""
    placed = {name: x for name, x in given.items() if name != "pin_memory"}
    return placed | {"device": device} if "device" in signature(operator).defaults else placed


def _on_meta(operator: Any, given: dict[str, Any]) -> dict[str, Any]:
    placed = _placed(operator, given, _META)
    return {name: converted(x, torch.Tensor, _meta_of) for name, x in placed.items()}


def _fresh(meta: torch.Tensor) -> Lazy:
    size = meta.untyped_storage().nbytes() // meta.element_size()
    return Lazy.on(meta, Cell(Unset((size,), meta.dtype)))


def _holding(meta: torch.Tensor, value: Value) -> Lazy:
    """A new tensor, with the strides of `meta` if they are dense."""
    tensor = _fresh(torch.empty_like(meta, device=_META))
    write(tensor, value)
    return tensor


def _borrowing(real: torch.Tensor) -> Lazy:
    size = real.untyped_storage().nbytes() // real.element_size()
    storage = torch.empty(size, dtype=real.dtype, device=_META)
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
    cell = given["self"]._fillox.cell
    result = invoke(operator, _on_meta(operator, given))
    metas = list(flattened([result]))
    if any(x.dtype != cell.value.dtype or x.is_conj() or x.is_neg() for x in metas):
        # It reads the same bytes in another way, so it is kept as a copy that cannot go stale.
        call = _call(operator, given, ())
        copy = _holding(result.resolve_conj().resolve_neg(), _result(result, call, 0))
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
        real = torch.empty(0, dtype=tensor.dtype, device=_CPU)
        tensor.become(_borrowing(invoke(operator, given | {"self": real})))
    elif operator.overloadpacket is aten.set_:
        if operator is not aten.set_.source_Tensor:
            raise refusal(f"{operator} cannot be recorded. Assign to .data instead.")
        tensor.data = source
    else:
        _take_meta(tensor, invoke(operator, _on_meta(operator, given)))
    return tensor


def _take_meta(tensor: Lazy, meta: torch.Tensor) -> None:
    cell = tensor._fillox.cell
    grown = _fresh(meta)._fillox.cell.value
    if grown.size > cell.value.size:
        old = Lazy.on(meta.as_strided((cell.value.size,), (1,), 0), cell)
        kept = value_of(old)
        cell.value, cell.borrowed = grown, None
        write(old, kept)
    tensor.become(Lazy.on(meta, cell))


def _random(operator: Any, given: dict[str, Any]) -> Any:
    if is_foreign(given.get("generator")):
        return _run_now(operator, given)
    given = {name: x for name, x in given.items() if name != "generator"}
    if operator.overloadpacket is aten.normal and "size" not in given and "out" not in given:
        mean, std = given["mean"], given.get("std", 1.0)
        meta = invoke(operator, _on_meta(operator, given))
        standard = _fresh(meta)
        _random(aten.normal_.default, {"self": standard})
        scaled = _step(aten.mul.Tensor, {"self": standard, "other": std})
        return _step(aten.add.Tensor, {"self": scaled, "other": mean})
    out = given["self"] if signature(operator).written == ("self",) else None
    if out is None:
        meta, _ = _rehearse(operator, given)
        if not isinstance(meta, torch.Tensor) or not meta.is_meta:
            return _defer(operator, given, next(tickets))
        out = given["out"] if "out" in given else _fresh(meta)
        if out.shape != meta.shape:
            _take_meta(out, meta)
    if rule := rule_of(operator, given, out.dtype):
        draw(out, rule)
        return out
    if signature(operator).written == ("self",):
        # An operator such as cauchy_ overwrites its tensor without reading it. Its other operands
        # may be views of that tensor.
        given = {name: converted(x, Lazy, _snapshot) for name, x in given.items()} | {"self": out}
        write(out, Filled(tuple(out.shape), out.dtype, 0))
    return _defer(operator, given, next(tickets))


def _snapshot(tensor: Lazy) -> Lazy:
    return Lazy.holding(value_of(tensor))


def _move(operator: Any, name: str, given: dict[str, Any]) -> torch.Tensor | None:
    """The result of an operator that only sets or copies elements. None for any other."""
    first: Any = given.get("self")
    number: Any = _FILLS.get(name, given.get("fill_value", given.get("value")))
    if name in ("clone", "_to_copy"):
        if first.device == _META:
            raise refusal("The factory copies out of a meta tensor, which has no values.")
        return _holding(invoke(operator, _on_meta(operator, given)), value_of(first))
    if name == "copy_" or (name == "fill_" and isinstance(number, torch.Tensor)):
        write(first, broadcast(value_of(given.get("src", number)), tuple(first.shape)))
        return first  # type: ignore[no-any-return]
    if name in _FILLS or name in ("fill_", "full", "full_like", "new_full"):
        in_place = name.endswith("_")
        out = first if in_place else _fresh(invoke(operator, _on_meta(operator, given)))
        stored = torch.empty((), dtype=out.dtype, device=_CPU).fill_(number).item()
        write(out, Filled(tuple(out.shape), out.dtype, stored))
        return out
    if name in ("cat", "stack"):
        out = _fresh(invoke(operator, _on_meta(operator, given)))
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


def _written(operator: Any, given: dict[str, Any]) -> tuple[str, ...]:
    if operator is aten.native_batch_norm.default and given["training"]:
        # Its schema does not say so.
        return tuple(name for name in ("running_mean", "running_var") if given[name] is not None)
    return signature(operator).written


def _call(operator: Any, given: dict[str, Any], written: tuple[str, ...]) -> Call:
    arguments = {
        name: converted(
            x, torch.Tensor, _blank if name in signature(operator).outputs else value_of
        )
        for name, x in _placed(operator, given, _CPU).items()
    }
    return Call(operator, arguments, written, torch.get_default_dtype())


def _blank(tensor: torch.Tensor) -> Value:
    return Filled(tuple(tensor.shape), tensor.dtype, 0)


def _result(like: torch.Tensor, call: Call, number: int) -> Value:
    return folded(Result(tuple(like.shape), like.dtype, call, number))


def _step(operator: Any, given: dict[str, Any]) -> Any:
    """An operator that torch evaluates: now if that is cheap or needed, and otherwise later."""
    operands = _call(operator, given, ()).operands
    is_fixed = all(x.is_fixed for x in operands)
    is_small = is_fixed and all(x.size <= SMALL for x in operands)
    # Shapes on the meta device take longer to work out than such a step itself.
    if is_small and torch.Tag.pointwise in operator.tags and _count_large(operands) <= 1:
        return _run_now(operator, given)
    try:
        _, metas = _rehearse(operator, given)
    except (RuntimeError, TypeError):
        if _NEEDS_VALUES & set(operator.tags) or all(map(is_readable, operands)):
            return _run_now(operator, given)
        raise
    if torch.Tag.data_dependent_output in operator.tags or (
        is_small and all(x.numel() <= SMALL for x in metas)
    ):
        return _run_now(operator, given)
    return _defer(operator, given)


def _rehearse(operator: Any, given: dict[str, Any]) -> Any:
    """`made_by` on stand-ins, for the shapes. They are zeros if there is no meta kernel."""
    written = _written(operator, given)
    try:
        return made_by(operator, _on_meta(operator, given), written)
    except NotImplementedError:
        if _NEEDS_VALUES & set(operator.tags):
            raise
    placed = _placed(operator, given, _CPU)
    zeros = {name: converted(x, torch.Tensor, _scratch) for name, x in placed.items()}
    return made_by(operator, zeros, written)


def _count_large(operands: tuple[Value, ...]) -> int:
    """The number of shapes that could broadcast into a larger one."""
    return len({x.shape for x in operands if x.size > 1})


def _defer(operator: Any, given: dict[str, Any], ticket: int | None = None) -> Any:
    written = _written(operator, given)
    result, metas = _rehearse(operator, given)
    is_pointwise = torch.Tag.pointwise in operator.tags and len(metas) == 1 and ticket is None
    call = replace(
        _call(operator, given, written),
        is_pointwise=is_pointwise and not signature(operator).outputs,
        ticket=ticket,
    )
    values = [_result(meta, call, number) for number, meta in enumerate(metas)]
    return _deliver(operator, given, result, metas, values)


def _run_now(operator: Any, given: dict[str, Any]) -> Any:
    written, tainted = _written(operator, given), is_foreign(given.get("generator"))
    arguments, reused = {}, False
    for name, argument in _placed(operator, given, _CPU).items():
        if name in signature(operator).outputs or (tainted and _is_overwritten(operator, name)):
            arguments[name] = converted(argument, torch.Tensor, _scratch)
        else:
            arguments[name] = converted(argument, torch.Tensor, read)
            inputs = [x for x in flattened([argument]) if isinstance(x, torch.Tensor)]
            tainted = tainted or any(value_of(x).is_foreign for x in inputs if isinstance(x, Lazy))
            reused = reused or any(map(is_reused, inputs))
    result, reals = made_by(operator, arguments, written)
    return _deliver(operator, given, result, reals, [known(x, tainted, reused) for x in reals])


def _is_overwritten(random_operator: Any, argument: str) -> bool:
    name = random_operator.overloadpacket.__name__
    return argument == "self" and name.endswith(("_", "_like"))


def _scratch(tensor: torch.Tensor) -> torch.Tensor:
    return torch.zeros(tensor.shape, dtype=tensor.dtype, device=_CPU)


def _deliver(
    operator: Any,
    given: dict[str, Any],
    result: Any,
    stand_ins: list[torch.Tensor],
    values: list[Value],
) -> Any:
    """Store a call's values, and return `result` with recorded tensors for its stand-ins."""
    targets = list(flattened(given[name] for name in _written(operator, given)))
    recorded = {}
    for number, (stand_in, value) in enumerate(zip(stand_ins, values, strict=True)):
        if number < len(targets):
            target = recorded[id(stand_in)] = targets[number]
            if target.shape != stand_in.shape:
                _take_meta(target, _meta_of(target).resize_(stand_in.shape))
            write(target, value)
        else:
            recorded[id(stand_in)] = _holding(stand_in, value)
    return converted(result, torch.Tensor, lambda x: recorded[id(x)])
