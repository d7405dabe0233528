"""Seeds, names, Philox and ARS."""

from functools import cache
from hashlib import blake2b

import numpy as np

LOW = 0xFFFFFFFF


def named(seed, name, generator="philox"):
    if not name:
        return seed
    message = seed.to_bytes(16, "little") + name.encode()
    person = {"philox": b"fillox.stream.1", "ars": b"fillox.stream.2"}[generator]
    digest = blake2b(message, digest_size=16, person=person).digest()
    return int.from_bytes(digest, "little")


def philox(counter, key, rounds):
    """Four words from four counter words and two key words, each held in 64 bits."""
    c0, c1, c2, c3 = (np.asarray(word, np.uint64) for word in counter)
    k0, k1 = key
    for _ in range(rounds):
        left, right = c2 * 0xCD9E8D57, c0 * 0xD2511F53
        c0, c1, c2, c3 = (left >> 32) ^ c1 ^ k0, left & LOW, (right >> 32) ^ c3 ^ k1, right & LOW
        k0, k1 = (k0 + 0x9E3779B9) & LOW, (k1 + 0xBB67AE85) & LOW
    return c0, c1, c2, c3


def _times(x, y):
    """The product of bytes in AES's field."""
    total = 0 * x * y
    for bit in range(8):
        total ^= x * (y >> bit & 1)
        x = x << 1 ^ (x >> 7) * 0x11B
    return total


@cache
def _sbox():
    """FIPS 197, section 5.1.1."""
    every = np.arange(256)
    bits = (_times(every[:, None], every) == 1).argmax(axis=1)[:, None] >> np.arange(8) & 1
    mixed = sum(np.roll(bits, -shift, axis=1) for shift in (0, 4, 5, 6, 7)) % 2
    return mixed @ (1 << np.arange(8)) ^ 0x63


def ars(counter, key, rounds):
    """Four words from four counter words and four key words, a byte at a time."""

    def as_state(words):
        """Indexed by column, then row."""
        stacked = np.stack(np.broadcast_arrays(*(np.asarray(x, np.int64) for x in words)), -1)
        return stacked[..., None] >> 8 * np.arange(4) & 255

    def round_key(number):
        low = (key[0] | key[1] << 32) + number * 0x9E3779B97F4A7C15
        high = (key[2] | key[3] << 32) + number * 0xBB67AE8584CAA73B
        return as_state([half >> shift & LOW for half in (low, high) for shift in (0, 32)])

    state = as_state(counter) ^ round_key(0)
    for number in range(1, rounds + 1):
        state = _sbox()[state]
        state = np.stack([np.roll(state[..., row], -row, -1) for row in range(4)], -1)
        if number < rounds:
            second, third, fourth = (np.roll(state, -down, -1) for down in (1, 2, 3))
            state = _times(state, 2) ^ _times(second, 3) ^ third ^ fourth
        state ^= round_key(number)
    return tuple(np.moveaxis(state @ (1 << 8 * np.arange(4)), -1, 0).astype(np.uint64))


def blocks(seed, planes, numbers, rounds=10, generator="philox"):
    """The four outputs of the blocks of these numbers on these planes."""
    block = np.asarray(numbers, np.uint64) + (np.asarray(planes, np.uint64) << 56)
    key = [seed >> shift & LOW for shift in (0, 32, 64, 96)]
    if generator == "ars":
        return ars((block & LOW, block >> 32, 0, 0), key, rounds)
    return philox((block & LOW, block >> 32, *key[2:]), key[:2], rounds)


def plane(seed, number, positions, *algorithm):
    """The words on one plane of the elements at `positions`."""
    positions = np.asarray(positions, np.uint64)
    return np.choose((positions % 4).astype(int), blocks(seed, number, positions // 4, *algorithm))
