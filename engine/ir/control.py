"""Branches and loops on masks. A lane's result never depends on its neighbours."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Protocol, TypeAlias, runtime_checkable

from llvmlite import ir

from fillox.engine.ir.lanes import U32, Lanes, any_of, pick, select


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
    mask: Lanes, exact: Callable[[], Sequence[Lanes]], usual: Sequence[Lanes], is_rare: bool = True
) -> list[Lanes]:
    """`exact()`, skipped in favour of `usual` when the mask holds in no lane.

    The two must agree wherever the mask is false, or values would depend on the width.
    """
    target, builder = mask.target, mask.target.builder
    usual, needed, before = list(map(target.varying, usual)), target.any(mask), builder.block
    with builder.if_then(needed, likely=False if is_rare else None):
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


def repeat(
    state: Sequence[Lanes], step: Callable[..., tuple[Lanes, Sequence[Lanes]]], name: str = ""
) -> list[Lanes]:
    """`again, state = step(*state)`, once and then for as long as `again` holds in any lane.

    Unlike in `loop`, finished lanes go on, and what starts as a scalar must stay one.
    """
    target, builder = state[0].target, state[0].target.builder
    before, body = builder.block, builder.append_basic_block(name)
    builder.branch(body)
    builder.position_at_end(body)
    variables = arriving(state, before)
    again, stepped = step(*variables)
    following = [_in_order_of(x, new) for x, new in zip(variables, stepped, strict=True)]
    needed, done = target.any(again), builder.append_basic_block()
    or_arriving(variables, following, builder.block)
    builder.cbranch(needed, body, done)
    builder.position_at_end(done)
    return following


Four: TypeAlias = Sequence[Lanes]
"""A value for each element of a block."""
Attempt: TypeAlias = Callable[..., tuple[Lanes, Lanes]]
"""(turn, *one element's inputs) -> its value, and a mask that asks for another turn."""

ATTEMPTS = "attempts"
"""Marks them in a formula's listing."""


@runtime_checkable
class Gathers(Protocol):
    """A target that has its own way to make attempts."""

    def attempts(
        self, pending: Four, otherwise: Four, given: Sequence[Four], attempt: Attempt, most: int
    ) -> list[Lanes]: ...


def attempts(
    pending: Four, otherwise: Four, given: Sequence[Four], attempt: Attempt, most: int = 1
) -> list[Lanes]:
    """The last of up to `most` attempts for each pending element, and `otherwise` for the rest.

    Only pending elements cost anything, and `attempt` is emitted once for all four. It runs on
    lanes of its own, so whatever varies must come through `given`. Idle lanes have other
    elements' inputs.
    """
    target = pending[0].target
    run = target.attempts if isinstance(target, Gathers) else _one_by_one
    return rarely(
        any_of(pending), lambda: run(pending, otherwise, given, attempt, most), otherwise, False
    )


def alone(
    pending: Lanes, otherwise: Lanes, given: Sequence[Lanes], attempt: Attempt, most: int
) -> Lanes:
    """`attempts`, for one element."""
    return loop([otherwise, pending], lambda _, x: x, lambda t, *_: attempt(t, *given), most)[0]


def _one_by_one(
    pending: Four, otherwise: Four, given: Sequence[Four], attempt: Attempt, most: int
) -> list[Lanes]:
    zero = pending[0].target.scalar(U32(0))

    def element(i: Lanes, *results: Lanes) -> tuple[Lanes, Four]:
        inputs = [pick(four, i) for four in given]
        value = alone(pick(pending, i), pick(results, i), inputs, attempt, most)
        return i < 3, [i + 1, *(select(i == j, value, x) for j, x in enumerate(results))]

    return repeat([zero, *otherwise], element, ATTEMPTS)[1:]
