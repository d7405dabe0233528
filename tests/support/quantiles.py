"""What the float samplers without rejection approximate, and how close they must come."""

from dataclasses import astuple

import mpmath
import numpy as np

import fillox as fx


def _student_t(m, v, w, u, df):
    return m.sin(m.pi * (v - 0.5)) * m.sqrt(df * m.expm1(-2 * m.log(u) / df))


# `m` is mpmath or NumPy, so nothing may cancel. v and u are those of stream-samplers.md. The fold
# keeps the word's last bit, so it stands for w, the word plus 1/2.
_EXACT = {
    fx.OpenUniform: lambda m, v, *_: v,
    fx.Laplace: lambda m, v, w, *_: m.sign(0.5 - w) * m.log(1 - abs(2 * w - 1)),
    fx.Logistic: lambda m, v, w, *_: 2 * m.atanh(2 * w - 1),
    fx.Gumbel: lambda m, v, *_: -m.log(-m.log(v)),
    fx.Cauchy: lambda m, v, w, *_: m.sin(m.pi * (v - 0.5)) / m.sin(m.pi * (0.5 - abs(w - 0.5))),
    fx.Rayleigh: lambda m, v, *_: m.sqrt(-2 * m.log(1 - v)),
    fx.Weibull: lambda m, v, w, u, a, _: m.exp(m.log(-m.log(1 - v)) / a),
    fx.Pareto: lambda m, v, w, u, a: m.expm1(-m.log(1 - v) / a),
    fx.StudentT: _student_t,
}
BOUNDS = {
    fx.OpenUniform(): 0.51,
    fx.Laplace(): 4,
    fx.Logistic(): 6,
    fx.Gumbel(): 4,
    fx.Cauchy(): 3,
    fx.Rayleigh(): 3,
    fx.Weibull(0.5): 80,
    fx.Weibull(3): 16,
    fx.Pareto(1): 40,
    fx.Pareto(100): 4,
    fx.StudentT(1): 40,
    fx.StudentT(5): 12,
    fx.StudentT(1e6): 4,
}
"""In eps times the value. An exponential magnifies the error of its argument."""


def exact(m, rule, v, w, u=None):
    return _EXACT[type(rule)](m, v, w, u, *astuple(rule))


def floor_of(rule):
    """Gumbel alone crosses zero where its first logarithm has been rounded."""
    return int(isinstance(rule, fx.Gumbel))


@mpmath.workdps(60)
def error(value, rule, bits, word, radial=0):
    """That of a value from these words, in eps."""
    v, u = (mpmath.ldexp(x | 1, -bits) for x in (word, radial))
    right = exact(mpmath, rule, v, mpmath.ldexp(2 * word + 1, -bits - 1), u)
    size = max(abs(right), floor_of(rule))
    return float(abs(value - right) / size) / float(np.finfo(f"float{bits}").eps)
