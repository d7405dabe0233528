"""Holds a materialised model to the one that the stock constructor builds."""

import torch
from scipy import stats

from fillox.torch._names import hidden_tensors, slots
from fillox.torch._recording.lazy import Lazy

# A whole run tests about 30,000 random tensors.
ALPHA = 1e-9
SAMPLE = 2000


class Mismatch(Exception):
    """The two models differ."""


def compare(ours, stock, rebuild, uninitialised):
    """Raises `Mismatch`, unless only their draws differ.

    `rebuild(seed)` gives another stock model. `uninitialised` is whether fillox said that the
    constructor leaves some memory so.
    """
    for tensor in [*(slot.tensor for slot in slots(ours)), *hidden_tensors(ours)]:
        if isinstance(tensor, Lazy) or tensor.is_meta:
            raise Mismatch(f"a tensor of shape {tuple(tensor.shape)} is left without memory")
    found, expected = layout(ours), layout(stock)
    for name in expected | found:
        if found.get(name) != expected.get(name):
            raise Mismatch(f"{name} is {found.get(name)}, and should be {expected.get(name)}")
    compare_values(values(ours), values(stock), rebuild, uninitialised)


def layout(model):
    """All but the values. The first name of a tensor shows its ties."""
    first = {}
    return {
        slot.name: f"a {slot.kind} ({type(x).__name__}, {tuple(x.shape)}, {x.dtype}, "
        f"requires_grad={x.requires_grad}, first named {first.setdefault(id(x), slot.name)})"
        for slot in slots(model)
        for x in [slot.tensor]
    }


def values(model):
    return {slot.name: slot.tensor.detach().flatten() for slot in slots(model)}


def compare_values(ours, stock, rebuild, uninitialised):
    unset = {name: is_unset(tensor) for name, tensor in stock.items()}
    names = [name for name, mask in unset.items() if mask.any()]
    if names and not uninitialised:
        raise Mismatch(f"fillox does not see that {names[0]} is left uninitialised")
    if uninitialised and not names:
        raise Mismatch("fillox calls a tensor uninitialised, but the constructor writes them all")

    again = values(rebuild(1))
    wrong = {}
    for name, tensor in stock.items():
        fixed = tensor == again[name]
        drawn = ~fixed & ~unset[name]
        if drawn.any() and not are_alike(ours[name][drawn], tensor[drawn]):
            raise Mismatch(f"{name} has another distribution than in the stock model")
        if (mask := fixed & ~unset[name] & (ours[name] != tensor)).any():
            wrong[name] = mask
    # Two draws can agree by chance, so more seeds must confirm that an element is fixed.
    for seed in range(2, 12):
        if not wrong:
            return
        again = values(rebuild(seed))
        wrong = {k: m for k, mask in wrong.items() if (m := mask & (stock[k] == again[k])).any()}
    for name, mask in wrong.items():
        found, expected = ours[name][mask][0].item(), stock[name][mask][0].item()
        raise Mismatch(f"{name} has {found} where every stock model has {expected}")


def is_unset(tensor):
    if tensor.is_floating_point() or tensor.is_complex():
        return tensor.isnan()
    # The largest value of a narrow type is too common to tell.
    if tensor.dtype in (torch.int32, torch.int64):
        return tensor == torch.iinfo(tensor.dtype).max
    return torch.zeros_like(tensor, dtype=torch.bool)


def are_alike(ours, stock):
    """Whether two samples could have one distribution. A value that is copied counts once."""
    step = len(stock) // SAMPLE + 1
    first, second = (x[::step].real.double().unique().numpy() for x in (ours, stock))
    if len(first) == 1 and len(second) > 4:
        return False
    return len(second) < 10 or stats.ks_2samp(first, second, method="asymp").pvalue > ALPHA
