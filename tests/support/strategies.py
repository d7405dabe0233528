"""Hypothesis strategies for rules, indices and memory layouts."""

import math

import ml_dtypes
import numpy as np
from hypothesis import reject
from hypothesis import strategies as st

import fillox as fx


def reals(dtype):
    """Numbers of every size, and those on or beside the values and ties of a float dtype."""
    info = ml_dtypes.finfo(dtype)
    largest = float(info.max)
    ties = st.builds(
        lambda whole, nudge, exponent: math.ldexp(whole + nudge, exponent),
        st.integers(-(4 << info.nmant), 4 << info.nmant),
        st.sampled_from([0, 2.0**-30, -(2.0**-30)]),
        st.integers(info.minexp - info.nmant - 4, info.maxexp - info.nmant - 3),
    )
    return st.one_of(st.floats(-10, 10), ties, st.floats(-largest, largest))


@st.composite
def intervals(draw, dtype):
    low = draw(reals(dtype))
    narrow = st.integers(1, 54).map(lambda bits: low + math.ldexp(low, -bits))
    return sorted([low, draw(st.one_of(reals(dtype), st.just(-low), narrow))])


@st.composite
def built(draw, rule, *arguments, **keywords):
    """Like `st.builds`, less the parameters that the rule refuses."""
    try:
        return draw(st.builds(rule, *arguments, **keywords))
    except ValueError:
        reject()


def uniforms(dtype):
    return built(lambda bounds: fx.Uniform(*bounds), intervals(dtype))


def truncated_normals(dtype):
    def by_sigmas(mean, std, a, width):
        low, high = sorted([mean + a * std, mean + (a + width) * std])
        return fx.TruncatedNormal(mean, std, low=low, high=high)

    def by_values(bounds, mean, std):
        return fx.TruncatedNormal(mean, std, low=bounds[0], high=bounds[1])

    sizes, starts = reals(dtype).map(abs), st.floats(-3, 3) | st.floats(-64, 64)
    widths = st.floats(-5, 5) | st.floats(allow_nan=False)
    return built(by_sigmas, reals(dtype), sizes, starts, widths) | built(
        by_values, intervals(dtype), st.just(0), sizes
    )


def unbounded_rules(dtype):
    numbers, sizes = reals(dtype), reals(dtype).map(abs)
    return st.one_of(
        st.builds(fx.Constant, numbers),
        st.builds(fx.Normal, numbers, sizes),
        st.builds(fx.Exponential, sizes),
        st.builds(fx.LogNormal, numbers | st.floats(-800, 710), sizes),
        st.builds(fx.Bernoulli, st.floats(0, 1)),
    )


def integer_rules(dtype):
    info = np.iinfo(dtype)
    ends = st.lists(st.integers(info.min, info.max + 1), min_size=2, max_size=2, unique=True)
    return ends.map(lambda pair: fx.Integers(*sorted(pair)))


@st.composite
def shapes(draw, limit=20_000):
    """Sizes on both sides of a block, a tile and a brick."""
    shape = []
    for _ in range(draw(st.integers(0, 4))):
        most = min(limit // max(math.prod(shape), 1), draw(st.sampled_from([5, 70, 1500])))
        shape.append(most - draw(st.integers(0, most)))
    return tuple(draw(st.permutations(shape)))


@st.composite
def indices(draw, shape):
    """An `index=`, and the same with one entry for each axis."""

    def entry(size):
        spots = st.integers(-size, size - 1) if size else st.nothing()
        ends = st.none() | st.integers(-size - 2, size + 2)
        steps = st.sampled_from([None, 1, 1, -1, 2, -3, 5])
        lists = st.lists(spots, max_size=9) if size else st.just([])
        arrays = lists.map(lambda listed: np.array(listed, np.int32))
        return st.one_of(st.builds(slice, ends, ends, steps), spots, lists, arrays)

    entries = [draw(st.just(slice(None)) | entry(size)) for size in shape]
    start = draw(st.integers(0, len(shape)))
    stop = draw(st.integers(start, min(start + 2, len(shape))))
    entries[start:stop] = [slice(None)] * (stop - start)
    gap = [...] if stop < len(shape) or draw(st.booleans()) else []
    return (*entries[:start], *gap, *entries[stop:]), entries


def selected(whole, entries):
    """What an index means: each entry selects along its own axis."""
    for axis, entry in reversed(list(enumerate(entries))):
        whole = whole[(*[slice(None)] * axis, entry, ...)]
    return whole


@st.composite
def layouts(draw, shape, itemsize):
    """(offset, strides, size of the buffer) in bytes: any order, sign, gaps and alignment."""
    strides, offset = [0] * len(shape), draw(st.integers(0, 70))
    extent = itemsize
    for axis in draw(st.permutations(range(len(shape))[::-1])):
        stride = extent + draw(st.sampled_from([0, 0, 0, 1, itemsize, 3 * itemsize]))
        extent = stride * max(shape[axis], 1)
        backwards = draw(st.sampled_from([False, False, True]))
        strides[axis] = -stride if backwards else stride
        offset += (extent - stride) * backwards
    return offset, tuple(strides), extent + 140
