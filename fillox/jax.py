"""JAX arrays, generated one shard at a time, and initialisers for Flax."""

import math
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from fillox._buffers.parameters import sliceable, with_arrays
from fillox._fill import fill
from fillox.engine.binding import require_broadcast
from fillox.engine.core.buffer import array_buffer
from fillox.engine.core.checks import brief, within
from fillox.engine.core.dtypes import Array, as_dtype
from fillox.engine.core.part import Part, ShapeLike, as_shape, everything, part_at
from fillox.engine.core.stream import Name, Seed, Stream, as_key, as_stream
from fillox.engine.dispatch import require_valid, writer
from fillox.engine.elementwise.parameters import Local, unmarked
from fillox.engine.rules import Rule
from fillox.engine.staging import Staged
from fillox.engine.tensor import Tensor, resolve
from fillox.schemes.adapting import in_layout
from fillox.schemes.layouts import Layout

try:
    import jax
except ImportError as error:
    raise ImportError("fillox.jax needs JAX: pip install 'fillox[jax]'") from error

__all__ = ["initializer", "sample"]


def sample(
    shape: ShapeLike,
    rule: Rule,
    *,
    seed: Seed,
    name: Name = "",
    dtype: Any = None,
    sharding: jax.sharding.Sharding | None = None,
) -> jax.Array:
    """A JAX array equal to `fillox.sample`, laid out by `sharding` or on the default device.

    Each of this process's shards is generated alone on the CPU, then moved to its devices. It
    cannot be traced, as by `jax.jit`, but an `initializer` can.

    Parameters
    ----------
    shape, rule, seed, name
        As in `fillox.sample`. The seed is not a JAX key. A rule's parameter can be a JAX array.
    dtype : optional
        As in `fillox.sample`. Unless JAX's 64-bit mode is on, whole numbers are int32 by default,
        and 64-bit dtypes are refused.
    sharding : jax.sharding.Sharding, optional
        Which device holds which shard. It never changes a value.

    Examples
    --------
    >>> x = fx.jax.sample((8, 4), fx.Normal(), seed=42, name="w")
    >>> np.array_equal(x, fx.sample((8, 4), fx.Normal(), seed=42, name="w"))
    True
    """
    if _is_making_a_program():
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


def initializer(rule: Rule, layout: Layout = "in_out") -> Callable[..., jax.Array]:
    """Gives `init(key, shape, dtype=None, out_sharding=None)`, as Flax expects.

    Its values are those of `fillox.sample`, whose seed is the key's data, most significant word
    first: `jax.random.key(42)` is seed 42. Under a trace they come from a callback to the host.

    Parameters
    ----------
    rule : Rule
        Its array parameters, if any, must not be traced.
    layout : {"in_out", "out_in", "transposed"} or Axes
        Replaces a scheme's "out_in". Any other layout stays, as does a rule of your own.

    Examples
    --------
    >>> import jax
    >>> kernel = fx.jax.initializer(fx.kaiming_normal())(jax.random.key(42), (8, 4))
    >>> np.array_equal(kernel, fx.sample((8, 4), fx.kaiming_normal(layout="in_out"), seed=42))
    True
    """
    adapted = in_layout(rule, layout)

    def init(key: Any, shape: Any, dtype: Any = None, out_sharding: Any = None) -> jax.Array:
        return _initial(adapted, _words(key), shape, dtype, out_sharding)

    return init


def _is_making_a_program() -> bool:
    return isinstance(jax.device_put(np.float32(0)), jax.core.Tracer)


def _words(key: Any) -> Any:
    """The data of a typed key, or a raw key itself."""
    words = key
    if isinstance(key, jax.Array) and jax.numpy.issubdtype(key.dtype, jax.dtypes.prng_key):
        words = jax.random.key_data(key)
    is_raw = isinstance(words, jax.Array | np.ndarray) and words.dtype == np.uint32
    if not (is_raw and words.ndim == 1 and 1 <= words.size <= 4):
        raise TypeError(
            f"key must be one JAX key of at most 128 bits, got {brief(key)}. "
            "Use jax.random.key(seed), and jax.vmap for several."
        )
    return words


def _stream(source: Any) -> Stream:
    if isinstance(source, Stream):
        return source
    return Stream(int.from_bytes(np.asarray(source).astype(">u4").tobytes()))


def _initial(
    rule: Rule, source: Any, shape: Any, dtype: Any, out_sharding: Any = None
) -> jax.Array:
    """`sample` that can be traced. `source` is a key's words, or a Stream."""
    if dtype is None:
        dtype = _resolve(rule, shape, None).dtype
        # JAX's default float follows its 64-bit mode.
        dtype = {"f": float, "c": complex}.get(dtype.kind, dtype)
    dtype = np.dtype(jax.dtypes.canonicalize_dtype(as_dtype(dtype)))
    if is_replicated := out_sharding is None and _is_under_a_mesh():
        # As JAX's own do. JAX cannot constrain, or return from jit, an array on one of its devices.
        out_sharding = jax.sharding.PartitionSpec()  # type: ignore[no-untyped-call]
    if not (isinstance(source, jax.core.Tracer) or _is_making_a_program()):
        if isinstance(out_sharding, jax.sharding.PartitionSpec):
            out_sharding = jax.sharding.NamedSharding(_mesh(), out_sharding)
        return sample(shape, rule, seed=_stream(source), dtype=dtype, sharding=out_sharding)
    # All is checked here, since an error in a callback reaches the user late and wrapped.
    tensor = _with_valid_arrays(_resolve(rule, shape, dtype))

    def generate(source: Any) -> Array:
        out = np.empty(tensor.shape, tensor.dtype)
        writer(tensor.work, as_key(_stream(source)))(out, everything(tensor.shape))
        return out

    like = jax.ShapeDtypeStruct(tensor.shape, tensor.dtype)  # type: ignore[no-untyped-call]
    if isinstance(source, Stream):
        values: jax.Array = jax.pure_callback(partial(generate, source), like)
    else:
        values = jax.pure_callback(generate, like, source, vmap_method="sequential")
    if out_sharding is not None:
        values = jax.sharding.reshard(values, out_sharding)  # type: ignore[no-untyped-call]
    if is_replicated:
        # reshard says nothing about a mesh's automatic axes.
        values = jax.lax.with_sharding_constraint(values, out_sharding)  # type: ignore[no-untyped-call]
    return values


def _is_under_a_mesh() -> bool:
    """Not inside `shard_map`, where each device has an array of its own, nor in an early JAX."""
    if not (hasattr(jax.sharding, "get_mesh") and hasattr(jax.sharding, "reshard")):
        return False
    mesh = jax.sharding.get_abstract_mesh()
    return not (mesh.empty or mesh.manual_axes)


def _mesh() -> Any:
    if (mesh := jax.sharding.get_mesh()).empty:
        raise ValueError(
            "out_sharding is a PartitionSpec, but no mesh is set. Use jax.set_mesh, or a "
            "NamedSharding."
        )
    return mesh


def _with_valid_arrays(tensor: Tensor) -> Tensor:
    if not tensor.distribution._arrays:
        return tensor
    for name in tensor.distribution._arrays:
        if isinstance(unmarked(getattr(tensor.distribution, name)), jax.core.Tracer):
            raise TypeError(
                f"{name} is traced, and an initialiser can trace only its key. "
                "Make the rule from a NumPy array."
            )
    # Only its shape is read, so it needs no memory.
    out = array_buffer(np.broadcast_to(np.empty((), tensor.dtype), tensor.shape))
    require_valid(tensor := with_arrays(tensor, out), out, everything(tensor.shape), None)
    return tensor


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
