"""`add`, from "Sums" and "Complex dtypes" in docs/stream.md."""

import math

import numpy as np

import fillox as fx
from tests.reference import rules, samplers
from tests.reference.arithmetic import fma


def add(out, rule, *, seed, name, scale, shape, index):
    """For a Normal or a sampler. `index` has at most one list, and no int."""
    index = np.index_exp[:] if index is None else np.index_exp[index]
    axes = (
        range(n)[x] if isinstance(x, slice) else [range(n)[i] for i in x]
        for n, x in zip(shape, index + np.index_exp[:] * (len(shape) - len(index)), strict=True)
    )
    positions = np.ravel_multi_index(np.ix_(*axes), shape)
    if out.dtype.kind == "c":
        out, positions = out[..., None].view(out.real.dtype), 2 * positions[..., None] + [0, 1]
        rule, shape = fx.Normal(rule.mean, rule.std * math.sqrt(0.5)), (*shape, 2)
    stream = {"seed": seed.seed, "name": name, "rounds": seed.rounds, "generator": seed.generator}
    working = np.dtype("f8" if out.itemsize == 8 else "f4")
    x = _values(shape, positions, rule, working, stream)
    with np.errstate(all="ignore"):
        total = fma(x, working.type(scale), out.astype(working))
        # An overflow keeps its sign, also in float8_e4m3fn, where it is a NaN.
        out[...] = total.astype(out.dtype)
    bits = out.view(f"i{out.itemsize}")
    bits[np.isnan(total)] = np.iinfo(bits.dtype).max


def _values(shape, positions, rule, working, stream):
    if not isinstance(rule, fx.Normal):
        return samplers.sample(shape, rule, working, positions=positions, **stream)
    stds = np.broadcast_to(rule.std, shape)[np.unravel_index(positions, shape)]
    x = np.empty(positions.shape, working)
    for std in np.unique(stds).tolist():
        where = stds == std
        x[where] = rules.sample(positions[where], fx.Normal(rule.mean, std), working, **stream)
    return x
