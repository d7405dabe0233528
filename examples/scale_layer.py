"""Initialise a layer of your own: one that scales its input element by element, as CMul does."""

import math
from dataclasses import dataclass

import numpy as np

import fillox as fx


@dataclass(frozen=True)
class NearOne:
    """A rule of your own is anything with `resolve`. This one starts a scale close to 1."""

    spread: float = 0.1

    def resolve(self, shape):
        bound = self.spread / math.sqrt(math.prod(shape))
        return fx.Uniform(1 - bound, 1 + bound)


class Scale:
    """Multiplies by a weight that broadcasts against the input. It can hold just a shard."""

    def __init__(self, shape, rule, *, seed, name, index=None):
        self.weight = fx.sample(shape, rule, seed=seed, name=f"{name}.weight", index=index)

    def __call__(self, x):
        return x * self.weight


def main():
    shape, images = (1, 6, 1, 1), np.ones((2, 6, 4, 4), np.float32)
    for rule in fx.compat.bigdl.cmul(), NearOne():
        layer = Scale(shape, rule, seed=0, name="gate")
        shard = Scale(shape, rule, seed=0, name="gate", index=np.s_[:, 3:])
        print(rule.resolve(shape))
        print("  weight:", layer.weight.ravel())
        print("  shard agrees:", np.array_equal(shard(images[:, 3:]), layer(images)[:, 3:]))


if __name__ == "__main__":
    main()
