"""Really runs a constructor, giving its k-th random operation the stream that a plan names for it.

It shares no code with the recorder. Empty memory, and draws that the plan calls overwritten, are
NaN, so that the comparison also shows anything that survives unreported.
"""

import itertools
import sys
from contextlib import ExitStack
from unittest import mock

import numpy as np
import torch
from torch.utils._python_dispatch import TorchDispatchMode, _disable_current_modes

import fillox as fx
import fillox.torch as ft
from fillox.torch._recording.lazy import tickets

aten = torch.ops.aten


def sampled(shape, rule, name, dtype=torch.float32, seed=0):
    """fx.sample, as a tensor."""
    array = fx.sample(tuple(shape), rule, seed=seed, name=name, dtype=dtype)
    if dtype.is_floating_point and dtype.itemsize <= 2:
        return torch.from_numpy(array.view(np.dtype(f"i{dtype.itemsize}"))).view(dtype)
    return torch.from_numpy(array)


def tensors(model):
    every = {"remove_duplicate": False}
    return dict(model.named_parameters(**every)) | dict(model.named_buffers(**every))


def same_bytes(first, second):
    if (first.dtype, first.shape) != (second.dtype, second.shape):
        return False
    flat = (
        torch.empty(x.numel(), dtype=x.dtype).copy_(x.detach().flatten()) for x in (first, second)
    )
    return not first.numel() or torch.equal(*(x.view(torch.uint8) for x in flat))


def differing(first, second):
    first, second = tensors(first), tensors(second)
    assert list(first) == list(second)
    return [name for name in first if not same_bytes(first[name], second[name])]


def ties(model):
    first = {}
    return {name: first.setdefault(id(x), name) for name, x in tensors(model).items()}


def rows(plan):
    """A printed plan, as {name: (rule, status)}."""
    header, *lines = str(plan).splitlines()
    rule, status = header.index("rule"), header.index("status")
    return {line.split()[0]: (line[rule:status].strip(), line[status:]) for line in lines}


def _given(args, *defaults):
    return (*args, *defaults[len(args) :])


_RULES = {
    aten.normal_: lambda args: fx.Normal(*args[1:]),
    aten.uniform_: lambda args: fx.Uniform(*args[1:]),
    aten.exponential_: lambda args: fx.Exponential(1 / _given(args[1:], 1)[0]),
    aten.log_normal_: lambda args: fx.LogNormal(*_given(args[1:], 1, 2)),
    aten.bernoulli_: lambda args: fx.Bernoulli(*_given(args[1:], 0.5)),
    aten.randint: lambda args: fx.Integers(*(0, *args[:-1])[-2:]),
    aten.randn: lambda args: fx.Normal(),
    aten.randn_like: lambda args: fx.Normal(),
    aten.rand: lambda args: fx.Uniform(),
    aten.rand_like: lambda args: fx.Uniform(),
}
_PRODUCTS = aten.mv, aten.mm, aten.bmm
"""A replay's operands are contiguous, and some BLAS sum a transposed one in another order."""


class Oracle(TorchDispatchMode):
    def __init__(self, streams, first_ticket):
        super().__init__()
        self.names = (streams.get(ticket) for ticket in itertools.count(first_ticket))

    def put(self, tensor, rule):
        with _disable_current_modes(), torch.no_grad():
            if (name := next(self.names)) is None:
                return tensor.fill_(torch.nan if tensor.is_floating_point() else 99)
            return tensor.copy_(sampled(tensor.shape, rule, name, tensor.dtype))

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        kwargs, packet = kwargs or {}, operator.overloadpacket
        if packet in _PRODUCTS:
            args = [x.contiguous() for x in args]
        if torch.Tag.nondeterministic_seeded not in operator.tags:
            result = operator(*args, **kwargs)
            if "empty" in packet.__name__ and result.is_floating_point():
                result.fill_(torch.nan)
            return result
        state = torch.get_rng_state()
        if packet is not aten.normal and packet not in _RULES:
            torch.manual_seed(fx.Stream(0).child(next(self.names) or "").seed % 2**64)
        result = operator(*args, **kwargs)
        torch.set_rng_state(state)
        if result.is_meta if isinstance(result, torch.Tensor) else False:
            return result
        if operator is aten.normal.float_float:
            return self.put(result, fx.Normal(*args[:2]))
        if packet is aten.normal:
            mean, std = _given(args, 0.0, 1.0)
            return self.put(result, fx.Normal()) * std + mean
        return self.put(result, _RULES[packet](args)) if packet in _RULES else result

    def run(self, factory):
        def trunc_normal_(tensor, mean=0.0, std=1.0, a=-2.0, b=2.0, generator=None):
            return self.put(tensor, fx.TruncatedNormal(mean, std, low=a, high=b))

        def orthogonal_(tensor, gain=1, generator=None):
            return self.put(tensor, fx.orthogonal(gain))

        def sparse_(tensor, sparsity, std=0.01, generator=None):
            return self.put(tensor, fx.sparse(sparsity, std))

        replacements = {f.__name__: f for f in (trunc_normal_, orthogonal_, sparse_)}
        with ExitStack() as stack:
            stack.enter_context(mock.patch.multiple(torch.nn.init, **replacements))
            if transformers := sys.modules.get("transformers.initialization"):
                stack.enter_context(
                    mock.patch.dict(transformers.TORCH_INIT_FUNCTIONS, replacements)
                )
            stack.callback(torch.set_num_threads, torch.get_num_threads())
            torch.set_num_threads(1)
            with self:
                return factory()


def executed(factory):
    """The plan of a factory, and the model that it really builds from the same draws at seed 0."""
    ft.record(torch.nn.Identity)  # The first recording of a process takes tickets of its own.
    first_ticket = next(tickets) + 1
    plan = ft.record(factory)
    return plan, Oracle(plan._recording.streams, first_ticket).run(factory)


def holder(build):
    """A factory of a module whose buffers are the tensors, or dict of them, that `build` gives."""

    def factory():
        module, built = torch.nn.Module(), build()
        for name, tensor in (built if isinstance(built, dict) else {"w": built}).items():
            is_parameter = isinstance(tensor, torch.nn.Parameter)
            setattr(module, name, tensor if is_parameter else torch.nn.Buffer(tensor))
        return module

    return factory
