"""The samplers' page: "Categorical" and "Permutation"."""

from dataclasses import replace

import numpy as np

from tests.reference.words import LOW


def categorical(at, weights):
    """`weights` has a row for each element, or one for all."""
    _, exponent = np.frexp(weights.max(axis=1, keepdims=True))
    sums = np.ldexp(weights, -exponent).cumsum(axis=1)
    u = (at.word(0).word >> 11).astype(np.float64) / 2.0**53
    return (sums / sums[:, -1:] <= u[:, None]).sum(axis=1)


def mix(x, key):
    x = (x ^ key) * 0x7FEB352D & LOW
    x = (x ^ x >> 15) * 0x846CA68B & LOW
    return (x ^ x >> 16) * 0x7FEB352D & LOW


def permutation(at, n):
    line, place = np.divmod(at.positions, n)
    if n <= 32:
        mine = at.word(0).word
        others = [replace(at, positions=line * n + i).word(0).word for i in range(n)]
        return sum((word < mine) | (word == mine) & (i < place) for i, word in enumerate(others))
    bits = (n.bit_length() - 1) // 2
    height, planes = -(-n // 2**bits), 1 + -(-16 // bits)
    keys = np.array([key for p in range(planes) for key in at.blocks(8 + p, line)])
    value, left = place.astype(np.uint64), np.arange(place.size)
    while left.size:
        high, low = np.divmod(value[left], 2**bits)
        for first, second in zip(keys[::2, left], keys[1::2, left], strict=True):
            low = (low + (mix(high, first) >> 32 - bits)) % 2**bits
            high = (high + (mix(low, second) * height >> 32)) % height
        value[left] = high * 2**bits + low
        left = left[value[left] >= n]
    return value
