"""Operators that torch evaluates: at once, or when the recording is replayed."""

from dataclasses import replace
from typing import Any

import torch

from fillox.torch._graph.draws import folded
from fillox.torch._graph.evaluate import made_by
from fillox.torch._graph.exact import is_exact, is_finite
from fillox.torch._graph.survey import is_readable
from fillox.torch._graph.values import Call, Filled, Result, Value, converted, flattened
from fillox.torch._private import aten, signature
from fillox.torch._recording.initialisers import is_foreign
from fillox.torch._recording.lazy import (
    Lazy,
    is_reused,
    known,
    read,
    value_of,
    write,
)
from fillox.torch._recording.metas import CPU, holding, meta_of, on_device, on_meta, take_meta

SMALL = 1 << 14
"""Steps that need no seed are run at once, up to this many elements."""

_NEEDS_VALUES = {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape}


def _written(operator: Any, given: dict[str, Any]) -> tuple[str, ...]:
    if operator is aten.native_batch_norm.default and given["training"]:
        # Its schema does not say so.
        return tuple(name for name in ("running_mean", "running_var") if given[name] is not None)
    return signature(operator).written


def call_of(operator: Any, given: dict[str, Any], written: tuple[str, ...]) -> Call:
    arguments = {
        name: converted(
            x, torch.Tensor, _blank if name in signature(operator).outputs else value_of
        )
        for name, x in on_device(operator, given, CPU).items()
    }
    return Call(operator, arguments, written, torch.get_default_dtype())


def _blank(tensor: torch.Tensor) -> Value:
    return Filled(tuple(tensor.shape), tensor.dtype, 0)


def result_of(like: torch.Tensor, call: Call, number: int) -> Value:
    return folded(Result(tuple(like.shape), like.dtype, call, number))


def step(operator: Any, given: dict[str, Any]) -> Any:
    """An operator that torch evaluates: now if that is cheap or needed, and otherwise later."""
    operands = call_of(operator, given, ()).operands
    is_fixed = all(x.is_fixed for x in operands)
    is_small = is_fixed and all(x.size <= SMALL for x in operands)
    # Shapes on the meta device take longer to work out than such a step itself.
    if is_small and torch.Tag.pointwise in operator.tags and _count_large(operands) <= 1:
        return run_now(operator, given)
    try:
        _, metas = rehearse(operator, given)
    except (RuntimeError, TypeError):
        if _NEEDS_VALUES & set(operator.tags) or all(map(is_readable, operands)):
            return run_now(operator, given)
        raise
    if torch.Tag.data_dependent_output in operator.tags or (
        is_small and all(x.numel() <= SMALL for x in metas)
    ):
        return run_now(operator, given)
    return defer(operator, given)


def rehearse(operator: Any, given: dict[str, Any]) -> Any:
    """`made_by` on stand-ins, for the shapes. They are zeros if there is no meta kernel."""
    written = _written(operator, given)
    try:
        return made_by(operator, on_meta(operator, given), written)
    except NotImplementedError:
        if _NEEDS_VALUES & set(operator.tags):
            raise
    placed = on_device(operator, given, CPU)
    zeros = {name: converted(x, torch.Tensor, _scratch) for name, x in placed.items()}
    return made_by(operator, zeros, written)


def _count_large(operands: tuple[Value, ...]) -> int:
    """The number of shapes that could broadcast into a larger one."""
    return len({x.shape for x in operands if x.size > 1})


def defer(operator: Any, given: dict[str, Any], ticket: int | None = None) -> Any:
    written = _written(operator, given)
    result, metas = rehearse(operator, given)
    is_pointwise = torch.Tag.pointwise in operator.tags and len(metas) == 1 and ticket is None
    call = call_of(operator, given, written)
    call = replace(
        call,
        is_exact=is_exact(call, metas),
        is_pointwise=is_pointwise and not signature(operator).outputs,
        ticket=ticket,
    )
    values = [result_of(meta, call, number) for number, meta in enumerate(metas)]
    return _deliver(operator, given, result, metas, values)


def run_now(operator: Any, given: dict[str, Any]) -> Any:
    written, tainted = _written(operator, given), is_foreign(given.get("generator"))
    arguments, reused = {}, False
    for name, argument in on_device(operator, given, CPU).items():
        if name in signature(operator).outputs or (tainted and _is_overwritten(operator, name)):
            arguments[name] = converted(argument, torch.Tensor, _scratch)
        else:
            arguments[name] = converted(argument, torch.Tensor, read)
            inputs = [x for x in flattened([argument]) if isinstance(x, torch.Tensor)]
            tainted = tainted or any(value_of(x).is_foreign for x in inputs if isinstance(x, Lazy))
            reused = reused or any(map(is_reused, inputs))
    result, reals = made_by(operator, arguments, written)
    exact = not (tainted or reused) and _ran_exactly(call_of(operator, given, written), reals)
    values = [known(x, tainted, reused, exact) for x in reals]
    return _deliver(operator, given, result, reals, values)


def _ran_exactly(call: Call, results: list[torch.Tensor]) -> bool:
    return all(x.is_exact and is_finite(x) for x in call.operands) and is_exact(call, results)


def _is_overwritten(random_operator: Any, argument: str) -> bool:
    name = random_operator.overloadpacket.__name__
    return argument == "self" and name.endswith(("_", "_like"))


def _scratch(tensor: torch.Tensor) -> torch.Tensor:
    return torch.zeros(tensor.shape, dtype=tensor.dtype, device=CPU)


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
                take_meta(target, meta_of(target).resize_(stand_in.shape))
            write(target, value)
        else:
            recorded[id(stand_in)] = holding(stand_in, value)
    return converted(result, torch.Tensor, lambda x: recorded[id(x)])
