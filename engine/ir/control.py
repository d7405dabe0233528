"""Branches and loops on masks. A lane's result never depends on its neighbours."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from llvmlite import ir

from fillox.engine.ir.lanes import U32, Lanes, select


def _in_order_of(model: Lanes, x: Lanes) -> Lanes:
    return model.target.apply(model.kind, lambda _, value: value, model, model.like(x))


def arriving(values: Sequence[Lanes], source: ir.Block) -> list[Lanes]:
    """At the start of a basic block, variables with these values if it was reached from there."""
    phis = [replace(x, value=x.target.builder.phi(x.value.type)) for x in values]
    return or_arriving(phis, values, source)


def or_arriving(variables: list[Lanes], values: Sequence[Lanes], source: ir.Block) -> list[Lanes]:
    """Give those variables their values on another way in."""
    for variable, x in zip(variables, values, strict=True):
        variable.value.add_incoming(x.value, source)
    return variables


def rarely(
    mask: Lanes, exact: Callable[[], Sequence[Lanes]], usual: Sequence[Lanes]
) -> list[Lanes]:
    """`exact()`, skipped in favour of `usual` when the mask holds in no lane.

    The two must agree wherever the mask is false, or values would depend on the width.
    """
    target, builder = mask.target, mask.target.builder
    usual, needed, before = list(map(target.varying, usual)), target.any(mask), builder.block
    with builder.if_then(needed, likely=False):
        results = [_in_order_of(x, y) for x, y in zip(usual, exact(), strict=True)]
        inside = builder.block
    return or_arriving(arriving(usual, before), results, inside)


def loop(
    state: Sequence[Lanes],
    unfinished: Callable[..., Lanes],
    step: Callable[..., Sequence[Lanes]],
    most: int,
) -> list[Lanes]:
    """In each lane, `state = step(turn, *state)` while `unfinished(*state)`, at most `most` times.

    `turn` is a uint32 that counts from 0. Lanes that have finished wait, unchanged, for the rest.
    """
    target, builder = state[0].target, state[0].target.builder
    start, before = [target.scalar(U32(0)), *map(target.varying, state)], builder.block
    head, body, done = (builder.append_basic_block() for _ in range(3))
    builder.branch(head)
    builder.position_at_end(head)
    turn, *current = variables = arriving(start, before)
    mask = unfinished(*current)
    builder.cbranch(builder.and_(target.any(mask), (turn < most).value), body, done)

    builder.position_at_end(body)
    stepped = zip(step(turn, *current), current, strict=True)
    following = [turn + 1, *(_in_order_of(x, select(mask, new, x)) for new, x in stepped)]
    or_arriving(variables, following, builder.block)
    builder.branch(head)
    builder.position_at_end(done)
    return current
