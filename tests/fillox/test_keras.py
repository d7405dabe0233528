"""`fillox.keras.Initializer` in real layers. tests/conftest.py picks the JAX back end."""

import json
from functools import partial
from unittest import mock

import jax
import keras
import numpy as np
import pytest
from keras import layers

import fillox as fx
from fillox.keras import Initializer
from fillox.schemes.compat import caffe
from tests.support.advice import advised
from tests.support.processes import run_python

assert_same = partial(np.testing.assert_array_equal, strict=True)
BIG = fx.Stream(2**128 - 1, rounds=7)


def kernels(layer, *shapes):
    layer.build(*shapes)
    return [np.asarray(x) for x in layer.weights if x.name != "bias"]


def attention(init):
    layer = layers.MultiHeadAttention(2, 3, kernel_initializer=init)
    return kernels(layer, (1, 5, 8), (1, 5, 8))


def einsum(init):
    [kernel] = kernels(layers.EinsumDense("ab,bcd->acd", (2, 3), kernel_initializer=init), (1, 8))
    return kernel


@pytest.mark.parametrize("dtype", [None, "float16", "bfloat16"])
def test_it_equals_sample(dtype):
    init = Initializer(fx.lecun_normal(), 3, "w")
    expected = fx.sample((4, 6), fx.lecun_normal("in_out"), seed=3, name="w", dtype=dtype)
    assert_same(np.asarray(init((4, 6), dtype)), expected)
    assert_same(kernels(layers.Dense(6, kernel_initializer=init, dtype=dtype), (1, 4))[0], expected)


IMAGE = (1, 5, 5, 4)
BUILDERS = {
    "conv": lambda x: kernels(layers.Conv2D(6, 3, kernel_initializer=x), IMAGE),
    "grouped": lambda x: kernels(layers.Conv2D(6, 3, groups=2, kernel_initializer=x), IMAGE),
    "depthwise": lambda x: kernels(layers.DepthwiseConv2D(3, depthwise_initializer=x), IMAGE),
    "transposed": lambda x: kernels(layers.Conv2DTranspose(6, 3, kernel_initializer=x), IMAGE),
    "embedding": lambda x: kernels(layers.Embedding(9, 4, x), None),
    "lstm": lambda x: kernels(
        layers.LSTM(3, kernel_initializer=x, recurrent_initializer=x), (1, 2, 5)
    ),
    "einsum": lambda x: [einsum(x)],
    "attention": attention,
}


@pytest.mark.parametrize("mode", ["fan_in", "fan_out"])
@pytest.mark.parametrize("build", BUILDERS.values(), ids=BUILDERS)
def test_layers_get_the_variance_that_kerass_own_gives(build, mode):
    def normal(shape, mean, stddev, dtype, seed):
        return fx.sample(shape, fx.Normal(mean, stddev), seed=1)

    with mock.patch("keras.src.initializers.random_initializers.random.normal", normal):
        expected = build(keras.initializers.VarianceScaling(2, mode, "untruncated_normal"))
    found = build(Initializer(fx.kaiming_normal(mode=mode), seed=1))
    for ours, theirs in zip(found, expected, strict=True):
        assert_same(ours, theirs)


@pytest.mark.parametrize(
    ("layer", "layout", "fans"),
    [("depthwise", fx.Axes((), -1, -2), (9, 9)), ("transposed", fx.Axes(-1, -2), (36, 54))],
)
def test_a_layout_gives_the_true_fans_where_keras_does_not(layer, layout, fans):
    [found] = BUILDERS[layer](Initializer(fx.kaiming_normal(), 1, layout=layout))
    assert_same(found, fx.sample(found.shape, fx.kaiming_normal(fans=fans), seed=1))


@pytest.mark.parametrize(
    ("rule", "layout", "meant"),
    [
        (fx.lecun_normal("in_out"), "in_out", fx.lecun_normal(fans=(8, 6))),
        (caffe.msra(), "in_out", fx.kaiming_normal(fans=(8, 6))),
        (fx.orthogonal(), "in_out", fx.orthogonal(layout=fx.Axes(0, (1, 2)))),
        (fx.lecun_normal(), fx.Axes(1, 2), fx.lecun_normal(fans=(16, 24))),
        (fx.lecun_normal(fx.Axes(1, 2)), "in_out", fx.lecun_normal(fans=(16, 24))),
    ],
)
def test_an_equations_axes_refine_in_out_and_no_other_layout(rule, layout, meant):
    found = einsum(Initializer(rule, 1, "w", layout))
    assert_same(found, fx.sample((8, 2, 3), meant, seed=1, name="w"))


def test_with_no_seed_it_takes_one_as_kerass_own_do():
    keras.utils.set_random_seed(7)
    seed = keras.initializers.RandomNormal().seed
    runs = []
    for _ in range(2):
        keras.utils.set_random_seed(7)
        init = Initializer(fx.Normal())
        assert_same(einsum(init), fx.sample((8, 2, 3), fx.Normal(), seed=seed))
        runs.append([x.tobytes() for x in attention(init)])
    assert runs[0] == runs[1]
    assert len(set(runs[0])) == 4
    assert init.get_config()["seed"] is None


def test_a_numpy_generator_is_drawn_from_once():
    init = Initializer(fx.Normal(), np.random.default_rng(0), np.int64(3))
    expected = fx.sample(4, fx.Normal(), seed=np.random.default_rng(0), name=3)
    for each in init, Initializer.from_config(json.loads(json.dumps(init.get_config()))):
        assert_same(np.asarray(each((4,))), expected)


def test_a_traced_call_puts_no_values_in_the_program():
    make = jax.jit(lambda: Initializer(fx.Normal(), BIG, "w")((100, 100)))
    assert len(make.lower().as_text()) < 5000
    assert_same(np.asarray(make()), fx.sample((100, 100), fx.Normal(), seed=BIG, name="w"))


STORED = """{
    "module": "fillox.keras", "class_name": "Initializer", "registered_name": "fillox>Initializer",
    "config": {
        "rule": "VarianceScaling(scale=2.0, mode='fan_in', distribution='normal', \
layout='out_in', groups=1, fans=None)",
        "seed": 340282366920938463463374607431768211455, "rounds": 7, "generator": "philox",
        "name": "w",
        "layout": {"in_axes": [0], "out_axes": [1, -1], "batch_axes": []}
    }
}"""
"""Users' files hold this. It must load for ever."""


def test_a_stored_config_loads_and_is_what_is_written():
    expected = fx.sample((8, 2, 3), fx.Normal(0, 0.5), seed=BIG, name="w")
    assert_same(np.asarray(keras.initializers.get(json.loads(STORED))((8, 2, 3))), expected)
    init = Initializer(fx.kaiming_normal(), BIG, "w", fx.Axes(0, (1, -1)))
    assert keras.initializers.serialize(init) == json.loads(STORED)


@pytest.mark.parametrize(
    ("change", "words"),
    [({"rule": "print('run')"}, "unknown rule"), ({"new": 1}, "does not know..'new'")],
)
def test_a_config_is_never_run_or_half_understood(change, words):
    with pytest.raises(ValueError, match=words):
        Initializer.from_config(json.loads(STORED)["config"] | change)


def test_bad_arguments_are_refused_at_once_and_name_the_preset():
    for bad in {"rule": "Normal()"}, {"seed": -1}, {"name": None}, {"layout": "io"}:
        with pytest.raises((TypeError, ValueError), match=f"{next(iter(bad))} must"):
            Initializer(**{"rule": fx.Normal()} | bad)
    with pytest.raises(ValueError, match="kaiming_normal needs"):
        Initializer(fx.kaiming_normal())((3,))


def model_of(rule, seed=BIG):
    dense = layers.Dense(3, kernel_initializer=Initializer(rule, seed, "w"))
    return keras.Sequential([keras.Input((4,)), dense])


class Mine:
    def resolve(self, shape):
        return fx.Normal(0, shape[0])


@pytest.mark.parametrize(
    "rule", [Mine(), fx.Normal(0, np.ones(3, "f4")), fx.Categorical(np.ones(300).tolist())]
)
def test_a_rule_with_no_text_is_cloned_but_not_saved(rule, tmp_path):
    model = model_of(rule)
    expected = fx.sample((4, 3), rule, seed=BIG, name="w", dtype="float32")
    assert_same(keras.models.clone_model(model).get_weights()[0], expected)
    with advised("Use model.save_weights, or a built-in rule"):
        model.save(tmp_path / "m.keras")
    with pytest.raises(TypeError, match="UnsavableRule"):
        model.to_json()
    model.save_weights(tmp_path / "m.weights.h5")


def test_a_rule_of_your_own_works_in_layers_that_clone():
    init = Initializer(Mine(), 1)
    assert_same(attention(init)[0], fx.sample((8, 2, 3), fx.Normal(0, 8), seed=1))
    both_ways = layers.Bidirectional(layers.SimpleRNN(2, "tanh", False, init, init))
    assert_same(kernels(both_ways, (1, 1, 3))[2], fx.sample((3, 2), fx.Normal(0, 3), seed=1))


def test_a_saved_model_reloads_in_a_fresh_process_on_torch(tmp_path):
    model_of(fx.kaiming_normal(), fx.Stream(2**128 - 1, 7, "ars")).save(tmp_path / "m.keras")
    run_python(
        f"path = {str(tmp_path / 'm.keras')!r}",
        """
        import keras, numpy as np, torch
        import fillox as fx, fillox.keras

        layer = keras.saving.load_model(path).layers[0]
        rule, seed = fx.kaiming_normal(layout="in_out"), fx.Stream(2**128 - 1, 7, "ars")
        assert np.array_equal(layer.get_weights()[0], fx.sample((4, 3), rule, seed=seed, name="w"))
        for dtype in "float32", "float16", "bfloat16":
            found = layer.kernel_initializer((4, 3), dtype)
            expected = torch.empty(4, 3, dtype=getattr(torch, dtype))
            assert found.dtype == expected.dtype
            assert torch.equal(found.cpu(), fx.fill(expected, rule, seed=seed, name="w"))
        """,
        KERAS_BACKEND="torch",
    )
