"""Run by test_jax.py."""

from unittest import mock

import jax
import numpy as np
import pytest
from jax.sharding import NamedSharding, PartitionSpec

import fillox as fx
import fillox.jax
from fillox.engine import dispatch

mesh, rule = jax.make_mesh((2, 4), ("x", "y")), fx.kaiming_normal()
whole = fx.sample((16, 12), rule, seed=1, name="w")
for axes, generated in [
    (("x", "y"), [(8, 3)] * 8),
    ((None, "y"), [(16, 3)] * 4),
    ((("y", "x"),), [(2, 12)] * 8),
    ((), [(16, 12)]),
]:
    sharding = NamedSharding(mesh, PartitionSpec(*axes))
    with mock.patch.object(dispatch.cpu, "run", wraps=dispatch.cpu.run) as run:
        array = fillox.jax.sample((16, 12), rule, seed=1, name="w", sharding=sharding)
    assert [call.args[0].out.shape for call in run.call_args_list] == generated
    assert array.sharding == sharding
    assert len(array.addressable_shards) == 8
    for shard in array.addressable_shards:
        np.testing.assert_array_equal(np.asarray(shard.data), whole[shard.index], strict=True)

scalar = fillox.jax.sample((), fx.Normal(), seed=1, sharding=NamedSharding(mesh, PartitionSpec()))
assert np.asarray(scalar) == fx.sample((), fx.Normal(), seed=1)

generator, by_rows = np.random.default_rng(0), NamedSharding(mesh, PartitionSpec("y"))
with pytest.raises(ValueError, match="divi"):
    fillox.jax.sample((6, 6), rule, seed=generator, sharding=by_rows)
assert generator.random() == np.random.default_rng(0).random()

scales = np.arange(1, 193, dtype=np.float32).reshape(16, 12)
by_columns = NamedSharding(mesh, PartitionSpec(None, "y"))
for kind, given in (fx.Rayleigh, scales), (fx.Rayleigh, scales[:, :1]), (fx.Dirichlet, scales):
    on_devices = kind(jax.device_put(given, by_rows))
    for sharding in by_rows, by_columns, None:
        array = fillox.jax.sample((16, 12), on_devices, seed=1, sharding=sharding)
        np.testing.assert_array_equal(array, fx.sample((16, 12), kind(given), seed=1), strict=True)
