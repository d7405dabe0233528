"""JAX arrays, generated one shard at a time."""

from collections import defaultdict
from typing import Any

import numpy as np

from fillox.engine.core.dtypes import Array, as_dtype
from fillox.engine.core.part import as_shape, part_at
from fillox.engine.core.stream import Name, Seed, as_key
from fillox.engine.dispatch import writer
from fillox.engine.rules import Rule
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
    JAX's 64-bit mode is on, `Integers` gives int32 by default, and 64-bit dtypes are refused.
    """
    if isinstance(jax.device_put(np.float32(0)), jax.core.Tracer):
        raise ValueError(
            "fillox.jax.sample cannot be traced, as by jax.jit: every value would become part of "
            "the program. Call it outside, and pass the array in as an argument."
        )
    tensor = _resolve(rule, shape, dtype)
    holders = None if sharding is None else _holders(sharding, tensor)
    write = writer(tensor.work, as_key(seed, name))

    def generate(index: Any) -> Array:
        part = part_at(tensor.shape, index)
        write(out := np.empty(part.shape, tensor.dtype), part)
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
