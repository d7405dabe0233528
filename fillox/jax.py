"""JAX arrays, generated one shard at a time."""

import math
from collections import defaultdict
from dataclasses import replace
from typing import Any

import numpy as np

from fillox._buffers.parameters import sliceable
from fillox._fill import fill
from fillox.engine.binding import require_broadcast
from fillox.engine.core.checks import within
from fillox.engine.core.dtypes import Array, as_dtype
from fillox.engine.core.part import Part, as_shape, everything, part_at
from fillox.engine.core.stream import Name, Seed, as_key, as_stream
from fillox.engine.dispatch import writer
from fillox.engine.elementwise.parameters import Local
from fillox.engine.rules import Rule
from fillox.engine.staging import Staged
from fillox.engine.tensor import Tensor, resolve

try:
    import jax
except ImportError as error:
    raise ImportError("fillox.jax needs JAX: pip install 'fillox[jax]'") from error

__all__ = ["sample"]


def sample(
    shape: Any,
    rule: Rule,
    *,
    seed: Seed,
    name: Name = "",
    dtype: Any = None,
    sharding: jax.sharding.Sharding | None = None,
) -> jax.Array:
    """A JAX array equal to `fillox.sample`, laid out by `sharding` or on the default device.

    Each of this process's shards is generated alone on the CPU, then moved to its devices. Unless
    JAX's 64-bit mode is on, whole numbers are int32 by default, and 64-bit dtypes are refused.
    """
    if isinstance(jax.device_put(np.float32(0)), jax.core.Tracer):
        raise ValueError(
            "fillox.jax.sample cannot be traced, as by jax.jit: every value would become part of "
            "the program. Call it outside, and pass the array in as an argument."
        )
    tensor = _resolve(rule, shape, dtype)
    holders = None if sharding is None else _holders(sharding, tensor)
    distribution, stream = tensor.distribution, as_stream(seed, name)
    write = writer(tensor.work, as_key(stream))

    def generate(index: Any) -> Array:
        part = part_at(tensor.shape, index)
        out = np.empty(part.shape, tensor.dtype)
        if isinstance(distribution, Staged) and distribution._arrays:
            with within(f"the shard that starts at {[x[0] for x in part.selections if len(x)]}"):
                rule = _for_part(distribution, part)
                return fill(out, rule, seed=stream, shape=tensor.shape, index=index)
        write(out, part)
        return out

    if sharding is None or holders is None:
        whole: jax.Array = jax.device_put(generate(None))
        return whole
    shards = []
    for bounds, devices in holders.items():
        values = generate(tuple(slice(*axis) for axis in bounds))
        shards += [jax.device_put(values, _on(device, sharding)) for device in devices]
    return jax.make_array_from_single_device_arrays(
        tensor.shape, sharding, shards, dtype=tensor.dtype
    )


def _for_part(distribution: Staged, part: Part) -> Any:
    """The rule, with only that part of each array, on the host."""
    require_broadcast(distribution, everything(part.whole), local=True)
    selections, pieces = distribution._part_read(part).selections, {}
    for name in distribution._arrays:
        array = sliceable(name, getattr(distribution, name))
        axes = zip(selections[len(selections) - array.ndim :], array.shape, strict=True)
        wanted: list[Any] = [chosen if size > 1 else range(size) for chosen, size in axes]
        pieces[name] = Local(_piece(array, wanted))
    return replace(distribution, **pieces)  # type: ignore[type-var]


def _piece(array: Any, wanted: list[range]) -> Array:
    """Put together from this process's shards, since to index would make the devices talk."""
    if not isinstance(array, jax.Array):
        return np.asarray(array[tuple(slice(x.start, x.stop) for x in wanted)])
    piece = np.empty([len(x) for x in wanted], array.dtype)
    missing = piece.size
    for shard in {str(shard.index): shard for shard in array.addressable_shards}.values():
        held = [range(size)[cut] for size, cut in zip(array.shape, shard.index, strict=True)]
        both = [
            range(max(x.start, y.start), min(x.stop, y.stop))
            for x, y in zip(wanted, held, strict=True)
        ]
        if all(both):
            to, source = (
                tuple(
                    slice(x.start - y.start, x.stop - y.start)
                    for x, y in zip(both, own, strict=True)
                )
                for own in (wanted, held)
            )
            piece[to] = np.asarray(shard.data)[source]
            missing -= math.prod(map(len, both))
    if missing:
        raise ValueError("a parameter's elements are held by another process than their draws.")
    return piece


def _resolve(rule: Rule, shape: Any, dtype: Any) -> Tensor:
    tensor = resolve(rule, as_shape(shape), None if dtype is None else as_dtype(dtype))
    held = np.dtype(jax.dtypes.canonicalize_dtype(tensor.dtype))
    if held == tensor.dtype:
        return tensor
    if dtype is None:
        return resolve(tensor.distribution, tensor.shape, held)
    raise ValueError(
        f"JAX would narrow dtype {tensor.dtype} to {held}. Ask for {held}, or first call "
        'jax.config.update("jax_enable_x64", True).'
    )


def _holders(sharding: object, tensor: Tensor) -> dict[Any, list[Any]]:
    """This process's devices, by the (start, stop, step) of each axis of the shard they hold."""
    if not isinstance(sharding, jax.sharding.Sharding):
        raise TypeError(
            f"sharding must be a jax.sharding.Sharding, got {sharding!r}. "
            "Try NamedSharding(mesh, PartitionSpec(...))."
        )
    holders = defaultdict(list)
    for device, index in sharding.addressable_devices_indices_map(tensor.shape).items():
        axes = zip(index or (), tensor.shape, strict=True)
        holders[tuple(cut.indices(size) for cut, size in axes)].append(device)
    return holders


def _on(device: Any, sharding: jax.sharding.Sharding) -> jax.sharding.Sharding:
    return jax.sharding.SingleDeviceSharding(device, memory_kind=sharding.memory_kind)
