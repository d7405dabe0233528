import subprocess
import sys
from pathlib import Path

import jax
import numpy as np
import pytest
import torch

import fillox as fx
import fillox.jax
from tests.fillox.cli.running import ENVIRONMENT
from tests.support.advice import advised


def assert_same(found, expected):
    assert isinstance(found, jax.Array)
    np.testing.assert_array_equal(np.asarray(found), expected, strict=True)


@pytest.mark.parametrize("dtype", [None, jax.numpy.bfloat16])
@pytest.mark.parametrize("shape", [(), (0, 3), (5, 7)])
def test_it_equals_sample(shape, dtype):
    arguments = {"seed": 1, "name": "w", "dtype": dtype}
    assert_same(
        fillox.jax.sample(shape, fx.Normal(), **arguments),
        fx.sample(shape, fx.Normal(), **arguments),
    )


def test_64_bit_dtypes_are_never_narrowed_silently():
    rule = fx.Integers(0, 100)
    assert_same(fillox.jax.sample(9, rule, seed=0), fx.sample(9, rule, seed=0).astype(np.int32))
    with advised("Ask for {}, or first call"):
        fillox.jax.sample(9, rule, seed=0, dtype="int64")
    assert fillox.jax.sample(9, rule, seed=0, dtype="int32").dtype == np.int32
    with pytest.raises(ValueError, match="overflows dtype int32"):
        fillox.jax.sample(9, fx.Integers(0, 2**40), seed=0)
    jax.config.update("jax_enable_x64", True)
    try:
        for dtype in None, "int64":
            assert_same(fillox.jax.sample(9, rule, seed=0, dtype=dtype), fx.sample(9, rule, seed=0))
    finally:
        jax.config.update("jax_enable_x64", False)


def test_a_bare_partition_spec_is_refused_with_the_remedy():
    mesh, spec = jax.sharding.Mesh(jax.devices()[:1], "x"), jax.sharding.PartitionSpec("x")
    with advised("Try NamedSharding"):
        fillox.jax.sample(4, fx.Normal(), seed=0, sharding=spec)
    sharding = jax.sharding.NamedSharding(mesh, spec)
    assert fillox.jax.sample(4, fx.Normal(), seed=0, sharding=sharding).sharding == sharding


def test_each_shard_is_generated_alone_on_eight_devices():
    # JAX fixes its devices when first used, so this takes a process of its own.
    script = Path(__file__).with_name("jax_on_eight_devices.py")
    environment = ENVIRONMENT | {"JAX_NUM_CPU_DEVICES": "8", "JAX_PLATFORMS": "cpu"}
    subprocess.run([sys.executable, "-P", script], env=environment, check=True)


def test_a_jax_and_a_torch_model_start_from_the_same_weights():
    sizes, rule = {"0.weight": (16, 8), "2.weight": (4, 16)}, fx.kaiming_normal()
    layers = torch.nn.Linear(8, 16, bias=False), torch.nn.ReLU(), torch.nn.Linear(16, 4, bias=False)
    model = torch.nn.Sequential(*layers)
    weights = {name: fillox.jax.sample(sizes[name], rule, seed=5, name=name) for name in sizes}
    for name, parameter in model.named_parameters():
        fx.fill(parameter, rule, seed=5, name=name)
        assert_same(weights[name], parameter.detach().numpy())
    x = fx.sample((3, 8), fx.Normal(), seed=6)
    by_jax = jax.nn.relu(x @ weights["0.weight"].T) @ weights["2.weight"].T
    np.testing.assert_allclose(by_jax, model(torch.from_numpy(x)).detach(), atol=1e-5)


@pytest.mark.parametrize(
    "trace",
    [
        lambda f: jax.jit(f)(1.0),
        lambda f: jax.eval_shape(f, 1.0),
        lambda f: jax.checkpoint(f)(1.0),
        lambda f: jax.lax.map(f, np.ones(2, np.float32)),
    ],
)
def test_values_never_become_part_of_a_program(trace):
    seed = np.random.default_rng(0)
    with advised("pass the array in as an argument"):
        trace(lambda x: x * fillox.jax.sample(3, fx.Normal(), seed=seed))
    assert seed.random() == np.random.default_rng(0).random()
    assert jax.jit(jax.numpy.square)(fillox.jax.sample(3, fx.Normal(), seed=seed)).all()


def test_a_transform_that_makes_no_program_can_sample():
    slope = jax.grad(lambda x: x * fillox.jax.sample((), fx.Normal(), seed=0))(1.0)
    assert_same(slope, fx.sample((), fx.Normal(), seed=0))


def test_a_sparsity_in_a_jax_array_is_the_decimal_that_was_written():
    assert (
        fx.sparse(jax.numpy.float32(0.07)) == fx.sparse(jax.numpy.bfloat16(0.07)) == fx.sparse(0.07)
    )
