"""`fillox.jax.initializer`, alone and in real Flax layers."""

from functools import partial
from unittest import mock

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax import nnx

import fillox as fx
import fillox.jax
from fillox.engine import dispatch
from fillox.jax import initializer
from fillox.schemes.compat import bigdl, caffe, flodl, jittor
from tests.support.advice import advised, follow, way_out
from tests.support.processes import run_python

KEY, CONV = jax.random.key(42), (3, 3, 4, 6)
NORMAL, LECUN = initializer(fx.Normal()), initializer(fx.lecun_normal())


def assert_same(found, expected):
    assert isinstance(found, jax.Array)
    np.testing.assert_array_equal(np.asarray(found), expected, strict=True)


@pytest.mark.parametrize(
    ("key", "seed"),
    [
        (KEY, 42),
        (jax.random.PRNGKey(42), 42),
        (np.array([1, 2], np.uint32), 2**32 + 2),
        (jax.random.wrap_key_data(np.arange(4, dtype="u4"), impl="rbg"), 2**64 + 2**33 + 3),
        (np.full(4, 2**32 - 1, np.uint32), 2**128 - 1),
    ],
)
def test_a_keys_data_is_the_seed(key, seed):
    expected = fx.sample(CONV, fx.lecun_normal(layout="in_out"), seed=seed)
    assert_same(LECUN(key, CONV), expected)
    assert_same(jax.jit(lambda key: LECUN(key, CONV))(key), expected)


@pytest.mark.parametrize(
    ("rule", "shape", "dtype"),
    [
        (fx.Normal(), (), None),
        (fx.Normal(), (0, 3), None),
        (fx.Normal(), (5, 3), jnp.bfloat16),
        (fx.Normal(0, 1e-40), (9,), None),  # XLA's threads flush subnormals.
        (fx.Normal(0, np.arange(3, dtype="f4")), (5, 3), None),
        (fx.Normal(0, jnp.arange(3.0)), (5, 3), None),
        (fx.Integers(0, 9), (5,), "int32"),
        (fx.orthogonal(layout="in_out"), (5, 3), None),
    ],
)
def test_it_equals_sample_traced_or_not(rule, shape, dtype):
    init = partial(initializer(rule), shape=shape, dtype=dtype)
    for call in init, jax.jit(init):
        assert_same(call(KEY), fx.sample(shape, rule, seed=42, dtype=dtype))


def test_dtypes_are_those_of_jaxs_initialisers():
    for is_wide in False, True:
        with jax.enable_x64(is_wide):
            for dtype in None, float, "float32", jnp.bfloat16:
                ours, theirs = (
                    jax.eval_shape(partial(init, shape=(2,), dtype=dtype), KEY)
                    for init in (NORMAL, jax.nn.initializers.normal())
                )
                assert ours.dtype == theirs.dtype
    assert_same(NORMAL(KEY, (2,), "float64"), fx.sample(2, fx.Normal(), seed=42))
    assert initializer(fx.Integers(0, 9))(KEY, (2,)).dtype == np.int32


class Mine(fx.VarianceScaling):
    pass


@pytest.mark.parametrize(
    ("rule", "meant", "shape"),
    [
        *(
            (make(), make(layout="in_out"), shape)
            for shape, makers in {
                CONV: [fx.kaiming_normal, fx.xavier_uniform, fx.orthogonal, fx.delta_orthogonal],
                (3, 3, 2, 4): [partial(fx.dirac, 2), fx.bilinear, fx.positive_unit_ball],
                (4, 6): [fx.identity, partial(fx.sparse, 0.5)],
                (8, 1, 5): [fx.stft],
            }.items()
            for make in makers
        ),
        (fx.lecun_normal("transposed"), fx.lecun_normal("transposed"), CONV),
        (fx.lecun_normal(fx.Axes(1, 0)), fx.lecun_normal(), CONV),
        (Mine(1, "fan_in", "normal"), fx.lecun_normal(), CONV),
        (jittor.relu_invariant_gauss(), fx.kaiming_normal(fans=(36, 54)), CONV),
        (flodl.xavier_normal(5, 7), fx.xavier_normal(fans=(5, 7)), CONV),
        (caffe.xavier(), fx.lecun_uniform(fans=(36, 54)), CONV),
        (caffe.msra("fan_out"), fx.kaiming_normal(fans=(54, 54)), CONV),
        (caffe.msra(), caffe.msra(), (6,)),
        (caffe.gaussian(sparse=3), fx.sparse_gaussian(0.5), CONV),
        (caffe.positive_unitball(), fx.positive_unit_ball("in_out"), CONV),
        (bigdl.xavier(), bigdl.xavier(), CONV),
        (bigdl.xavier("out_in_kw_kh"), fx.xavier_uniform(fans=(36, 54)), CONV),
        (bigdl.msra(False, "in_out_kw_kh"), fx.kaiming_normal(fans=(54, 54)), CONV),
        (bigdl.random_uniform(format="out_in"), fx.bias_uniform(4), (4, 6)),
        (bigdl.random_uniform(format="in_out"), fx.bias_uniform(4), (4, 6)),
    ],
    ids=lambda x: type(x).__name__,
)
def test_layout_replaces_only_a_schemes_out_in(rule, meant, shape):
    before = repr(rule)
    assert_same(initializer(rule)(KEY, shape), fx.sample(shape, meant, seed=42))
    assert repr(rule) == before


def test_a_compat_rule_keeps_its_variance_in_a_complex_dtype():
    expected = fx.sample(CONV, fx.kaiming_normal(layout="in_out"), seed=42, dtype="complex64")
    assert_same(initializer(caffe.msra())(KEY, CONV, "complex64"), expected)


class Linen(nn.Module):
    init_kernel: object
    init_table: object

    @nn.compact
    def __call__(self, tokens):
        given = {"kernel_init": self.init_kernel, "bias_init": initializer(fx.Constant(0.5))}
        x = nn.Embed(8, 16, embedding_init=self.init_table)(tokens)
        x = nn.Conv(32, 3, **given)(x)
        x = nn.Conv(24, 3, feature_group_count=4, **given)(x)
        return nn.Dense(4, **given)(nn.MultiHeadAttention(4, qkv_features=8, **given)(x))


class Nnx(nnx.Module):
    def __init__(self, init_kernel, init_table):
        given = {"kernel_init": init_kernel, "bias_init": initializer(fx.Constant(0.5))}
        given["rngs"] = rngs = nnx.Rngs(0)
        self.embed = nnx.Embed(8, 16, embedding_init=init_table, rngs=rngs)
        self.conv = nnx.Conv(16, 32, 3, **given)
        self.grouped = nnx.Conv(32, 24, 3, feature_group_count=4, **given)
        self.attention = nnx.MultiHeadAttention(4, 24, 8, **given)
        self.linear = nnx.Linear(24, 4, **given)


TOKENS = np.zeros((1, 2), np.int32)


def linen_weights(*inits):
    return Linen(*inits).lazy_init(KEY, jax.ShapeDtypeStruct(TOKENS.shape, TOKENS.dtype))


def nnx_weights(*inits):
    return nnx.state(Nnx(*inits), nnx.Param)


def with_variance_of(flaxs):
    """Fillox's normals, scaled as that initialiser of Flax's would scale its own."""

    def init(key, shape, dtype):
        with mock.patch("jax._src.nn.initializers.random.normal", return_value=np.float32(1)):
            return NORMAL(key, shape, dtype) * float(flaxs(key, shape, dtype))

    return init


@pytest.mark.parametrize("weights", [linen_weights, nnx_weights])
def test_layers_get_flaxs_own_variances_and_the_same_bytes_under_jit(weights):
    ours = initializer(fx.xavier_normal()), initializer(fx.lecun_normal(), "out_in")
    flaxs = nn.initializers.variance_scaling(1, "fan_avg", "normal"), nn.linear.default_embed_init
    eager = weights(*ours)
    close = partial(np.testing.assert_allclose, rtol=1e-6)
    jax.tree.map(close, eager, weights(*map(with_variance_of, flaxs)))
    make = partial(Linen(*ours).init, KEY, TOKENS) if weights is linen_weights else None
    jax.tree.map(assert_same, jax.jit(make or partial(weights, *ours))(), eager)


def test_shapes_and_apply_generate_nothing():
    model = Linen(LECUN, LECUN)
    with mock.patch.object(dispatch.cpu, "run", side_effect=AssertionError):
        shapes = jax.eval_shape(model.init, KEY, TOKENS)
        assert "callback" not in str(jax.make_jaxpr(model.apply)(shapes, TOKENS))
        weights = {"params": {"kernel": np.ones((2, 1), "f4")}}
        assert nn.Dense(1, False, kernel_init=LECUN).apply(weights, np.ones(2, "f4")) == 2


def test_vmap_and_scan_give_each_key_its_own_values():
    class Block(nn.Module):
        @nn.compact
        def __call__(self, x, _):
            self.param("both", lambda key: (jax.random.key_data(key), NORMAL(key, (4,))))
            return nn.Dense(4, kernel_init=LECUN)(x), None

    stack = nn.scan(Block, variable_axes={"params": 0}, split_rngs={"params": True}, length=3)
    words, values = stack().init(KEY, np.ones(4, "f4"), None)["params"]["both"]
    seeds = [high << 32 | low for high, low in words.tolist()]
    expected = np.stack([fx.sample(4, fx.Normal(), seed=seed) for seed in seeds])
    assert len(set(seeds)) == 3
    assert_same(values, expected)
    assert_same(jax.vmap(lambda key: NORMAL(key, (4,)))(words), expected)


@pytest.mark.parametrize("key", [KEY, np.array([0, 42], np.uint32)])
def test_a_constant_key_puts_no_values_in_the_program(key):
    make = jax.jit(lambda: NORMAL(key, (100, 100)))
    assert len(make.lower().as_text()) < 5000
    assert_same(make(), fx.sample((100, 100), fx.Normal(), seed=42))


@pytest.mark.parametrize(
    ("rule", "shape", "dtype", "words"),
    [
        (fx.kaiming_normal(), (3,), None, "kaiming_normal needs a shape of rank 2"),
        (fx.Normal(), (-1,), None, "shape"),
        (fx.Normal(), (3,), "int32", "gives floats"),
        (fx.Normal(), (3,), "text", "dtype must be one of"),
        (fx.Normal(0, np.array([1, -1], "f4")), (2,), None, "std"),
    ],
)
def test_bad_arguments_are_refused_while_tracing(rule, shape, dtype, words):
    with pytest.raises((TypeError, ValueError), match=words):
        jax.eval_shape(lambda key: initializer(rule)(key, shape, dtype), KEY)


def test_a_bad_rule_or_layout_is_refused_at_once():
    with pytest.raises(TypeError, match="Call it first"):
        initializer(fx.kaiming_normal)
    with pytest.raises(ValueError, match="layout must be"):
        initializer(fx.Normal(), "io")


test_advice = follow(
    way_out("Use jax.random.key(seed)", lambda: NORMAL(42, (2,)), lambda: NORMAL(KEY, (2,))),
    way_out(
        "jax.vmap for several",
        lambda: NORMAL(jax.random.split(KEY), (2,)),
        lambda: jax.vmap(lambda key: NORMAL(key, (2,)))(jax.random.split(KEY)),
    ),
    way_out(
        "Use VarianceScaling with groups=",
        lambda: initializer(bigdl.xavier("gp_out_in_kw_kh")),
        lambda: initializer(fx.VarianceScaling(1, "fan_avg", "uniform", groups=2))(KEY, CONV),
    ),
    way_out(
        "Make the rule from a NumPy array",
        jax.jit(lambda: initializer(fx.Normal(0, jnp.ones(2)))(KEY, (2,))),
        jax.jit(lambda: initializer(fx.Normal(0, np.ones(2, "f4")))(KEY, (2,))),
    ),
)


def test_out_sharding_is_taken_as_jaxs_initialisers_take_it():
    with advised("Use jax.set_mesh, or a"):
        NORMAL(KEY, (2,), out_sharding=jax.P("x"))
    run_python(
        """
        import jax, numpy as np, fillox as fx, fillox.jax

        mesh = jax.make_mesh((2,), ("x",), (jax.sharding.AxisType.Explicit,))
        spec, init = jax.P(None, "x"), fillox.jax.initializer(fx.Normal())
        named, expected = jax.NamedSharding(mesh, spec), fx.sample((3, 4), fx.Normal(), seed=1)

        def check(given):
            make = lambda: init(jax.random.key(1), (3, 4), None, out_sharding=given)
            for array in make(), jax.jit(make)():
                assert array.sharding == named if given else array.sharding.is_fully_replicated
                assert len(array.devices()) == 2
                assert np.array_equal(array, expected)

        assert init(jax.random.key(1), (3, 4), out_sharding=named).sharding == named
        with jax.set_mesh(mesh):
            for given in spec, named, None:
                check(given)
        with jax.set_mesh(jax.make_mesh((2,), ("x",), (jax.sharding.AxisType.Auto,))):
            check(None)
        """,
        JAX_NUM_CPU_DEVICES=2,
    )
