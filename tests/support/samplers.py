"""Rules with array parameters, and the scalar rules that their elements must equal."""

from dataclasses import replace

import numpy as np

import fillox as fx


def scalars_at(rule, shape, place):
    """The scalar rule of one element."""
    arrays = {name: np.broadcast_to(getattr(rule, name), shape) for name in rule._arrays}
    return replace(rule, **{name: array[place].item() for name, array in arrays.items()})


def one_by_one(shape, rule, **options):
    """What `sample` must give."""
    places = np.ndindex(shape)
    values = [fx.sample(shape, scalars_at(rule, shape, at), index=at, **options) for at in places]
    return np.array(values).reshape(shape)
