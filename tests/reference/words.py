"""Seeds, names and Philox."""

from hashlib import blake2b

import numpy as np

LOW = 0xFFFFFFFF


def named(seed, name):
    if not name:
        return seed
    message = seed.to_bytes(16, "little") + name.encode()
    digest = blake2b(message, digest_size=16, person=b"fillox.stream.1").digest()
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


def blocks(seed, planes, numbers, rounds=10):
    """The four outputs of the blocks of these numbers on these planes."""
    block = np.asarray(numbers, np.uint64) + (np.asarray(planes, np.uint64) << 56)
    counter = block & LOW, block >> 32, (seed >> 64) & LOW, seed >> 96
    return philox(counter, (seed & LOW, (seed >> 32) & LOW), rounds)


def plane(seed, number, positions, rounds=10):
    """The words on one plane of the elements at `positions`."""
    positions = np.asarray(positions, np.uint64)
    return np.choose((positions % 4).astype(int), blocks(seed, number, positions // 4, rounds))
