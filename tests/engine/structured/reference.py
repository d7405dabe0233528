"""The structured rules, written from docs/stream-structured.md with no regard for speed.

Only the element-wise values that they start from come from fillox.
"""

import itertools
import math
from fractions import Fraction

import ml_dtypes
import numpy as np

import fillox as fx
from tests.reference.words import plane

FLOATS = [np.dtype(t) for t in (np.float64, np.float32, np.float16, ml_dtypes.bfloat16)]


def working(dtype):
    return np.float64 if dtype == np.float64 else np.float32


def stored(values, dtype):
    return np.asarray(values, np.float64).astype(working(dtype)).astype(dtype)


def assert_same_bytes(actual, expected):
    assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
    bits = f"u{actual.itemsize}"
    np.testing.assert_array_equal(actual.view(bits), expected.view(bits))


def mask_words(shape, seed):
    positions = np.arange(math.prod(shape)).reshape(shape)
    return plane(seed, 3, positions) << 32 | plane(seed, 4, positions)


def fma(x, y, z):
    return float(Fraction(x) * Fraction(y) + Fraction(z)) if x and y else z


def dot(xs, ys):
    total = 0.0
    for x, y in zip(xs, ys, strict=True):
        total = fma(x, y, total)
    return total


def tall_orthogonal(normals, gain):
    """(m, n) float64 from (n, m) normal values."""
    n, m = normals.shape
    vectors, factors, signs = [], [], []
    for k, row in enumerate(normals.tolist()):
        v = [0.0] * k + row[k:]
        norm, s = math.sqrt(dot(v, v)), -1.0 if v[k] < 0 else 1.0
        factors.append(-1 / (norm * (norm + abs(v[k]))) if norm else 0.0)
        signs.append(-s if norm else 1.0)
        v[k] += s * norm
        vectors.append(v)
    blocks = [range(k, min(k + 4, n))[::-1] for k in range(0, n, 4)][::-1]
    gram = {(j, i): dot(vectors[j], vectors[i]) for b in blocks for j in b for i in b if i > j}
    columns = []
    for c in range(n):
        q = [signs[c] if row == c else 0.0 for row in range(m)]
        for block in blocks:
            steps = {}
            for j in block:
                d = dot(q, vectors[j])
                for i, step in steps.items():
                    d = fma(step, gram[j, i], d)
                steps[j] = d * factors[j]
            for j, step in steps.items():
                q = [fma(step, v, x) for v, x in zip(vectors[j], q, strict=True)]
        columns.append([x * gain + 0.0 for x in q])
    return np.array(columns).T


def orthogonal_stack(count, rows, columns, gain, dtype, seed):
    n, m = sorted((rows, columns))
    normals = fx.sample((count, n, m), fx.Normal(), seed=seed, dtype=working(dtype))
    talls = [tall_orthogonal(z, gain) for z in normals]
    return stored([q.T if rows < columns else q for q in talls], dtype)


def sparse(shape, zeros, std, dtype, seed):
    values = fx.sample(shape, fx.Normal(0, std), seed=seed, dtype=dtype)
    values = np.where(
        values == 0, np.nextafter(values, np.copysign(1, values).astype(dtype)), values
    )
    words = mask_words(shape, seed)
    for column in range(shape[1]):
        ranked = sorted((int(word), row) for row, word in enumerate(words[:, column]))
        values[[row for _, row in ranked[:zeros]], column] = 0
    return values


def unit_ball(shape, dtype, seed):
    uniforms = fx.sample(shape, fx.Uniform(), seed=seed, dtype=working(dtype))
    rows = []
    for row in uniforms.reshape(shape[0], -1).tolist():
        total = 0.0
        for u in row:
            total += u
        rows.append([u / total if total else 1 / len(row) for u in row])
    return stored(rows, dtype).reshape(shape)


def bilinear(shape, dtype):
    w = shape[-1]
    f = math.ceil(w / 2)
    taps = [1 - abs(Fraction(x, f) - Fraction(w - 1, 2 * f)) for x in range(w)]
    kernel = [float(math.prod(t)) for t in itertools.product(taps, repeat=len(shape) - 2)]
    return np.broadcast_to(stored(kernel, dtype).reshape(shape[2:]), shape).copy()


def cosine(n, d):
    q = math.floor(Fraction(n, d) + Fraction(1, 2))
    x, total = (n - q * d) / d * (math.pi / 2), 0.0
    for j in reversed(range(9)):
        total = total * (x * x) + float(Fraction((-1) ** j, math.factorial(2 * j + q % 2)))
    return [total, -total * x, -total, total * x][q % 4]


def stft(shape, side, window, scaling, periodic, dtype):
    frequencies, _, length = shape
    sums = {"hann": (0.5, -0.5), "hamming": (0.54, -0.46), "blackman": (0.42, -0.5, 0.08)}
    taps = list(window) if isinstance(window, tuple) else [1.0] * length
    for t in range(length if window in sums and length > 1 else 0):
        taps[t] = 0.0
        for j, weight in enumerate(sums[window]):
            taps[t] += weight * cosine(4 * j * t, length - 1 + periodic)
        taps[t] = max(taps[t], 0.0)
    if window is not None and scaling is not None:
        total = float(sum(Fraction(w * w if scaling == "density" else abs(w)) for w in taps))
        taps = [w / (math.sqrt(total) if scaling == "density" else total) for w in taps]
    n = 2 * (frequencies - 1)
    values = [
        [[cosine(4 * t * k + n * (side == "imag"), n) * w + 0.0 for t, w in enumerate(taps)]]
        for k in range(frequencies)
    ]
    return np.broadcast_to(stored(values, dtype), shape).copy()
