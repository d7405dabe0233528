"""`fill`, `add`, `fill_many` and `sample`: check everything, then hand over to the engine."""

from collections.abc import Iterable, Mapping
from typing import Any, TypeVar

import numpy as np

from fillox._buffers.outputs import Outputs
from fillox._buffers.parameters import with_arrays
from fillox._untraced import TracedError, shielded, tracing
from fillox.engine.binding import require_broadcast
from fillox.engine.core.buffer import array_buffer
from fillox.engine.core.checks import as_threads, brief, placed, within
from fillox.engine.core.dtypes import Array, as_dtype
from fillox.engine.core.part import ShapeLike, as_shape, part_at
from fillox.engine.core.stream import Name, Seed, as_key, namer
from fillox.engine.dispatch import Step, prepare, require_valid, run, run_all
from fillox.engine.process.float_mode import in_default_mode
from fillox.engine.rules import Rule
from fillox.engine.tensor import Tensor, resolve, work_for, work_for_sum

Out = TypeVar("Out")


def fill(
    out: Out,
    rule: Rule,
    *,
    seed: Seed,
    name: Name = "",
    shape: ShapeLike | None = None,
    index: Any = None,
    threads: int | None = None,
) -> Out:
    """Fill `out` in place, and return it.

    Parameters
    ----------
    out : array
        A NumPy array or memmap, a torch tensor, a CUDA array, or anything with a writable buffer,
        such as an mmap. Any strides will do.
    rule : Rule
        A distribution, a scheme, or any object whose `resolve(shape)` gives a distribution.
    seed : int, Stream, numpy.random.SeedSequence or numpy.random.Generator
        An int in [0, 2**128). A generator gives up one seed, so successive calls differ.
    name : str or int
        Picks an independent stream of the seed. Give each tensor its own. 7 means "7".
    shape, index : optional
        `out` is the part at `index` of a whole tensor of `shape`, which need never exist. Each
        axis takes an int, a slice or a 1-D array of ints.
    threads : int, optional
        The most CPU threads to use. It never changes a value.

    Returns
    -------
    array
        `out` itself.

    Examples
    --------
    >>> weight = fx.fill(np.empty((8, 4), np.float32), fx.kaiming_normal(), seed=42, name="w")
    >>> rows = np.empty((2, 4), np.float32)
    >>> _ = fx.fill(rows, fx.kaiming_normal(), seed=42, name="w", shape=(8, 4), index=np.s_[6:])
    >>> np.array_equal(rows, weight[6:])
    True
    """
    shielded(_fill, _compiled)(out, rule, seed, name, shape, index, as_threads(threads))
    return out


def add(
    out: Out,
    rule: Rule,
    *,
    seed: Seed,
    name: Name = "",
    scale: float = 1.0,
    shape: ShapeLike | None = None,
    index: Any = None,
    threads: int | None = None,
) -> Out:
    """Add `scale` times a rule's values to `out`, in one pass with no temporary, and return it.

    Each element becomes `fma(scale, x, out)`, where x is what `fill` would store. For a float
    narrower than float32, x and the sum are float32, and the sum is then rounded to the dtype.

    Parameters
    ----------
    out : array
        As in `fill`, with a float or complex dtype.
    rule : Rule
        An element-wise distribution, or a scheme that resolves to one.
    seed, name, shape, index, threads
        As in `fill`. Give each step of a simulation its own name, or its own part.
    scale : float
        A finite real number.

    Examples
    --------
    >>> x = fx.add(np.ones(4), fx.Normal(), seed=0, name="step 1", scale=0.5)
    >>> np.array_equal(x, 1 + 0.5 * fx.sample(4, fx.Normal(), seed=0, name="step 1", dtype="f8"))
    True
    """
    shielded(_fill, _compiled)(out, rule, seed, name, shape, index, as_threads(threads), scale)
    return out


def _fill(
    out: Any,
    rule: Rule,
    seed: Seed,
    name: Name,
    shape: Any,
    index: Any,
    threads: int | None,
    *scale: float,
) -> None:
    """Given a scale, it adds."""
    outputs = Outputs()
    try:
        buffer, part = outputs.describe(out, rule, shape, index, scale)
        if scale:
            work = work_for_sum(rule, part.whole, buffer.dtype, *scale)
        else:
            work = work_for(rule, part.whole, buffer.dtype)
        if type(work) is Tensor and work.distribution._arrays:
            require_valid(work := with_arrays(work, buffer), buffer, part, threads)
        step = prepare(work, as_key(seed, name), buffer, part)
    except TracedError:
        if tracing.emit and tracing.emit(out, rule, seed, name, shape, index, threads, *scale):
            return
        raise
    except BaseException:
        outputs.release()
        raise
    run(step, threads)
    outputs.finish()


def _compiled(*arguments: Any) -> None:
    """What an operator cannot take breaks the graph."""
    if not (tracing.emit and tracing.emit(*arguments)):
        shielded(_fill)(*arguments)


def fill_many(
    fills: Mapping[Any, tuple[Any, Rule]], *, seed: Seed, threads: int | None = None
) -> None:
    """As `fill(out, rule, seed=seed, name=name)` for each name in order, but quicker.

    All are checked before any is written, and small ones are spread over the cores together.
    Only an array parameter that an earlier entry writes must wait for its turn to be checked.

    Parameters
    ----------
    fills : mapping
        From each name to its `(out, rule)`.
    seed : int, Stream, numpy.random.SeedSequence or numpy.random.Generator
        As in `fill`. A generator gives up one seed for each name.
    threads : int, optional
        The most CPU threads to use. It never changes a value.

    Examples
    --------
    >>> weight, bias = np.empty((8, 4)), np.empty(8)
    >>> fx.fill_many({"w": (weight, fx.kaiming_normal()), "b": (bias, fx.Constant(0))}, seed=0)
    >>> np.array_equal(weight, fx.fill(np.empty((8, 4)), fx.kaiming_normal(), seed=0, name="w"))
    True
    """
    if not isinstance(fills, Mapping):
        raise TypeError(f"fills must be a dict of name: (out, rule), got {type(fills).__name__}.")
    shielded(fill_each)(fills.items(), seed, threads)


@in_default_mode
def fill_each(fills: Iterable[tuple[Name, Any]], seed: Seed, threads: int | None) -> None:
    """`fill_many` on (name, (out, rule)) items, in which a name can come again."""
    # A generator must not advance until all is checked.
    is_generator = isinstance(seed, np.random.Generator)
    threads, key_of = as_threads(threads), namer(0 if is_generator else seed)
    outputs, steps, unseeded = Outputs(), list[Step](), []
    # What reads arrays runs alone, in its turn. One that an earlier fill writes is checked then.
    readers: dict[int, tuple[Name, bool]] = {}
    for name, pair in fills:
        try:
            if not isinstance(pair, (tuple, list)) or len(pair) != 2:
                raise TypeError(f"each of fills must be a pair (out, rule), got {brief(pair)}.")
            buffer, part = outputs.describe(pair[0], pair[1])
            work = work_for(pair[1], part.whole, buffer.dtype)
            if type(work) is Tensor and work.distribution._arrays:
                work = with_arrays(work, buffer)
                is_written = any(x.meets(step.out) for x in work.arrays for step in steps)
                if is_written:
                    require_broadcast(work.staged, part, local=True)
                else:
                    require_valid(work, buffer, part, threads)
                readers[len(steps)] = name, is_written
            steps.append(prepare(work, key_of(name), buffer, part))
        except BaseException as error:
            outputs.release()
            if isinstance(error, TypeError | ValueError):
                raise placed(name, error) from None
            raise
        if is_generator:
            unseeded.append((name, work, buffer, part))
    if is_generator:
        steps = [prepare(work, as_key(seed, name), out, part) for name, work, out, part in unseeded]
    done = 0
    for turn, (name, is_written) in readers.items():
        run_all(steps[done:turn], threads)
        try:
            with within(name):
                step = _as_it_stands(steps[turn], is_written, threads)
        except (TypeError, ValueError):
            outputs.finish()
            raise
        run(step, threads)
        done = turn + 1
    run_all(steps[done:], threads)
    outputs.finish()


def _as_it_stands(step: Any, is_written: bool, threads: int | None) -> Any:
    """A step that reads arrays, in its turn. One that had to be copied is copied again."""
    work = with_arrays(step.work, step.out)
    if is_written or [x.address for x in work.arrays] != [x.address for x in step.work.arrays]:
        require_valid(work, step.out, step.part, threads)
    return step._replace(work=work)


def sample(
    shape: ShapeLike,
    rule: Rule,
    *,
    seed: Seed,
    name: Name = "",
    dtype: Any = None,
    index: Any = None,
    threads: int | None = None,
) -> Array:
    """A new NumPy array that holds a tensor of `shape`, or its part at `index`.

    Parameters
    ----------
    shape : int or sequence of int
        That of the whole tensor, with at most 2**58 elements, or 2**57 complex ones.
    rule, seed, name
        As in `fill`.
    dtype : optional
        A name, or NumPy's or torch's dtype. It is float32 by default, but int64 for whole numbers,
        bool for `Bernoulli`, uint32 for `Bits` and complex64 for a complex `Constant`.
    index : optional
        The part to generate. Each axis takes an int, a slice or a 1-D array of ints. Unlike in
        NumPy, each array selects along its own axis.
    threads : int, optional
        The most CPU threads to use. It never changes a value.

    Returns
    -------
    numpy.ndarray
        C-contiguous, with the shape of the part.

    Examples
    --------
    >>> whole = fx.sample((8, 4), fx.Normal(), seed=42, name="w")
    >>> whole.shape, whole.dtype
    ((8, 4), dtype('float32'))
    >>> np.array_equal(fx.sample((8, 4), fx.Normal(), seed=42, name="w", index=5), whole[5])
    True
    """
    return shielded(_sample)(shape, rule, seed, name, dtype, index, as_threads(threads))


def _sample(
    shape: Any, rule: Rule, seed: Seed, name: Name, dtype: Any, index: Any, threads: int | None
) -> Array:
    part = part_at(as_shape(shape), index)
    tensor = resolve(rule, part.whole, None if dtype is None else as_dtype(dtype))
    out = np.empty(part.shape, tensor.dtype)
    buffer = array_buffer(out)
    if tensor.distribution._arrays:
        require_valid(tensor := with_arrays(tensor, buffer), buffer, part, threads)
    run(prepare(tensor.work, as_key(seed, name), buffer, part), threads)
    return out
