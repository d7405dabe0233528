"""What holds for every scheme: it is a value, takes empty tensors, and refuses bad input."""

import dataclasses
import pickle

import numpy as np
import pytest

import fillox as fx
from fillox.schemes.compat import bigdl, caffe, flodl, jittor, paddle

MATRIX, KERNEL = (6, 4), (6, 4, 3, 3)
RULES = [
    (fx.VarianceScaling(2, "fan_geo_avg", "truncated_normal", fx.Axes([0], np.int8(1))), KERNEL),
    (fx.kaiming_normal("leaky_relu", 0.2, "fan_out", groups=2), KERNEL),
    (fx.xavier_uniform(np.float32(2), fans=[3, 4]), MATRIX),
    (fx.lecun_normal(layout="in_out"), MATRIX),
    (fx.bias_uniform(3), MATRIX),
    (fx.orthogonal(2), KERNEL),
    (fx.delta_orthogonal(layout="transposed"), KERNEL),
    (fx.identity(), MATRIX),
    (fx.dirac(2), KERNEL),
    (fx.bilinear(), KERNEL),
    (fx.stft("imag", np.float32([1, 2, 1]), None, np.True_), (6, 1, 3)),
    (fx.sparse(0.3), MATRIX),
    (fx.sparse_gaussian(0.3, 1, 2), MATRIX),
    (fx.positive_unit_ball(), KERNEL),
    (jittor.xavier_uniform(legacy=True), MATRIX),
    (flodl.kaiming_normal(5, 0.1), MATRIX),
    (caffe.gaussian(sparse=2), MATRIX),
    (caffe.xavier("average"), KERNEL),
    (caffe.msra(), KERNEL),
    (bigdl.cmul(), KERNEL),
    (bigdl.random_uniform(-1, 2), KERNEL),
    (bigdl.xavier("in_out"), MATRIX),
    (bigdl.msra(False, "out_in_kw_kh"), KERNEL),
    (paddle.uniform_random(), MATRIX),
]
every_rule = pytest.mark.parametrize(("rule", "shape"), RULES, ids=lambda x: str(x)[:30])


@every_rule
def test_rule_and_its_distribution_are_values_that_repr_rebuilds(rule, shape):
    names = {name: getattr(fx, name) for name in fx.__all__}
    for value in rule, rule.resolve(shape):
        for twin in eval(repr(value), names), pickle.loads(pickle.dumps(value)):
            assert (twin, hash(twin)) == (value, hash(value))
        with pytest.raises(dataclasses.FrozenInstanceError):
            setattr(value, dataclasses.fields(value)[0].name, 1)


@every_rule
def test_rule_gives_the_bytes_of_its_distribution(rule, shape):
    by_rule, resolved = (fx.sample(shape, x, seed=0) for x in (rule, rule.resolve(shape)))
    assert by_rule.any()
    assert by_rule.tobytes() == resolved.tobytes()


@every_rule
def test_empty_tensor_takes_any_rule(rule, shape):
    for empty in (0, 3), (3, 0), (0, 0), (0,), (2, 0, 3, 5):
        assert isinstance(rule.resolve(empty), fx.Distribution)
        assert fx.sample(empty, rule, seed=0).shape == empty


@pytest.mark.parametrize(
    ("rule", "shape"),
    [case for case in RULES if case[0] not in (fx.identity(), fx.dirac(2))],
    ids=str,
)
def test_integer_output_is_refused_untouched(rule, shape):
    out = np.full(shape, 7)
    with pytest.raises(TypeError, match="dtype must be float64, float32 or a narrower float"):
        fx.fill(out, rule, seed=0)
    assert (out == 7).all()


def test_preset_equals_the_variance_scaling_that_it_names():
    assert fx.kaiming_normal() == fx.VarianceScaling(2, "fan_in", "normal") != fx.lecun_normal()


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: fx.kaiming_normal(mode="in"), ValueError, "'fan_in', 'fan_out', 'fan_avg', "),
        (lambda: fx.kaiming_normal("gelu"), ValueError, "nonlinearity must be one of.*'relu'"),
        (lambda: fx.kaiming_normal(slope=0.2), ValueError, "nonlinearity='leaky_relu'"),
        (lambda: fx.gain("leaky_relu", "1"), TypeError, "slope must be a real"),
        (lambda: fx.xavier_normal(-1), ValueError, "gain must be 0 or more"),
        (lambda: fx.xavier_normal(1e200), ValueError, "gain must have a finite square"),
        (lambda: fx.lecun_normal(layout="oi"), ValueError, "'out_in', 'in_out', 'transposed'"),
        (lambda: fx.lecun_normal(groups=0), ValueError, "groups must be 1 or more"),
        (lambda: fx.lecun_normal(fans=3), TypeError, "fans must be a pair"),
        (lambda: fx.lecun_normal(fans=(3, 0)), ValueError, "fan_out in fans must be 1 or more"),
        (lambda: fx.VarianceScaling(-1, "fan_in", "normal"), ValueError, "scale must be 0 or"),
        (lambda: fx.VarianceScaling(1, "fan_in", "x"), ValueError, "'uniform', 'truncated_normal'"),
        (lambda: fx.bias_uniform(0), ValueError, "fan_in must be 1 or more"),
        (lambda: fx.bias_uniform(10**400), ValueError, "fan_in must be at most"),
        (lambda: fx.Axes(0, (1, 0)), ValueError, "names an axis twice"),
        (lambda: fx.Axes(0, 1.0), TypeError, "out_axes must be an int"),
        (lambda: fx.fans((3,)), ValueError, "fans needs a shape of rank 2"),
        (lambda: fx.orthogonal(float("nan")), ValueError, "gain must be finite"),
        (lambda: fx.orthogonal(layout=None), ValueError, "layout must be one of"),
        (lambda: fx.dirac(1.5), TypeError, "groups must be an int"),
        (lambda: fx.sparse(1.5), ValueError, "sparsity must be between 0 and 1"),
        (lambda: fx.sparse(0.5, -1), ValueError, "std must be 0 or more"),
        (lambda: fx.sparse_gaussian(2), ValueError, "keep must be between 0 and 1"),
        (lambda: jittor.invariant_uniform("fan_avg"), ValueError, "'fan_in', 'fan_out', got"),
        (lambda: jittor.xavier_uniform(legacy="no"), TypeError, "legacy must be True or False"),
        (lambda: flodl.kaiming_normal(3, None), TypeError, "a must be a real"),
        (lambda: caffe.uniform(2, 1), ValueError, "min must not exceed max"),
        (lambda: caffe.xavier("fan_avg"), ValueError, "variance_norm must be one of.*'average'"),
        (lambda: caffe.gaussian(sparse=-2), ValueError, "sparse must be -1 or more"),
        (lambda: bigdl.xavier("nchw"), ValueError, "format must be one of 'default', 'one_d'"),
        (lambda: bigdl.random_uniform(1), ValueError, "both lower and upper"),
        (lambda: bigdl.random_normal(0, -1), ValueError, "stdv must be 0 or more"),
        (lambda: paddle.uniform_random(1, 1), ValueError, "min must be less than max"),
        (lambda: paddle.seed(-1), ValueError, "seed must be an int from 0"),
    ],
)
def test_bad_argument_is_refused_when_the_rule_is_made(call, error, message):
    with pytest.raises(error, match=message):
        call()


@pytest.mark.parametrize(
    ("rule", "shape", "message"),
    [
        (fx.kaiming_normal(), (768,), r"^kaiming_normal needs.*\(768,\).*bias_uniform.*fans="),
        (jittor.xavier_gauss(), (), r"^jittor.xavier_gauss needs a shape of rank 2"),
        (fx.xavier_uniform(groups=4), KERNEL, "^xavier_uniform needs groups to divide the 6 out"),
        (fx.lecun_normal("transposed", 4), KERNEL, "divide the 6 input channels"),
        (fx.lecun_normal(fx.Axes(0, 2)), MATRIX, r"axis 2, which shape \(6, 4\) does not have"),
        (fx.lecun_normal(fx.Axes(1, -1)), MATRIX, "twice"),
        (fx.orthogonal(), (5,), "^orthogonal needs a shape of rank 2"),
        (fx.delta_orthogonal(), MATRIX, r"^delta_orthogonal needs.*use orthogonal\(\)"),
        (fx.identity(), KERNEL, r"^identity needs.*use dirac\(\)"),
        (fx.dirac(), MATRIX, r"^dirac needs.*use identity\(\)"),
        (fx.dirac(4), KERNEL, "^dirac needs groups to divide"),
        (fx.Diagonal(groups=4), MATRIX, "groups to divide the 6 rows"),
        (fx.bilinear(), (1, 1, 3, 4), "^bilinear needs a square kernel"),
        (fx.sparse(0.5), KERNEL, "^sparse needs a matrix"),
        (fx.sparse(0.5, 1e38), MATRIX, "could overflow float32"),
        (fx.sparse_gaussian(0.5, 0, 1e38), MATRIX, "could overflow float32"),
        (fx.positive_unit_ball(), (), "^positive_unit_ball needs a shape of rank 1"),
        (caffe.msra(), (), r"caffe.msra\(.*needs a shape of rank 1"),
        (caffe.gaussian(sparse=7), MATRIX, r"sparse to be at most shape\[0\]"),
        (bigdl.xavier("gp_in_out_kw_kh"), MATRIX, r"bigdl.xavier\(.*rank 3 or more"),
    ],
)
def test_unsuitable_shape_is_refused_untouched(rule, shape, message):
    out = np.full(shape, 7, np.float32)
    with pytest.raises(ValueError, match=message):
        fx.fill(out, rule, seed=0)
    assert (out == 7).all()
