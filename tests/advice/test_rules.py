"""The advice of rules, shapes and seeds works."""

import numpy as np
import scipy.signal

import fillox as fx
from fillox.schemes.compat import bigdl, caffe, paddle
from tests.support.advice import follow, way_out


def draws(rule, shape=(4, 4), **options):
    return lambda: fx.sample(shape, rule, **{"seed": 0} | options)


def makes(kind, *args, shape=(4, 4), **kwargs):
    return lambda: fx.sample(shape, kind(*args, **kwargs), seed=0)


NORMAL, MATRIX, CONV1D, CONV2D = fx.Normal(), (4, 4), (5, 1, 8), (2, 2, 3, 3)

test_distributions = follow(
    way_out("Use a smaller number", makes(fx.Normal, 10**400), makes(fx.Normal, 10**30)),
    way_out("low must not exceed high", makes(fx.Uniform, 2, 1), makes(fx.Uniform, 1, 2)),
    way_out(
        "Use Integers for other integers",
        draws(fx.Bits(), dtype="int16"),
        draws(fx.Integers(-(2**15), 2**15), dtype="int16"),
        draws(fx.Uniform(), dtype="float32"),
    ),
    way_out("Use a smaller range", makes(fx.Integers, -1, 2**64), makes(fx.Integers, -1, 2**63)),
    way_out(
        "Sample integers and use astype",
        draws(fx.Integers(0, 9), dtype="float32"),
        lambda: draws(fx.Integers(0, 9))().astype("float32"),
        draws(fx.Uniform(0, 9), dtype="float32"),
    ),
    way_out(
        "overflows dtype",
        draws(fx.Integers(0, 300), dtype="uint8"),
        draws(fx.Integers(0, 300), dtype="uint16"),
    ),
    way_out(
        "For integers use Integers, Bernoulli or Bits",
        draws(NORMAL, dtype="uint32"),
        *(draws(x, dtype="uint32") for x in (fx.Integers(0, 9), fx.Bernoulli(0.5), fx.Bits())),
    ),
    way_out(
        "Use smaller parameters or a wider dtype",
        draws(fx.Normal(0, 1e5), dtype="float16"),
        draws(fx.Normal(0, 1e3), dtype="float16"),
        draws(fx.Normal(0, 1e5), dtype="float32"),
    ),
    way_out(
        "Widen the interval",
        draws(fx.Uniform(1, 1.0001), dtype="float16"),
        draws(fx.Uniform(1, 1.01), dtype="float16"),
        draws(fx.Uniform(1, 1.0001), dtype="float32"),
    ),
    way_out(
        "does not fit dtype",
        draws(fx.Constant(0.5), dtype="int8"),
        draws(fx.Constant(0.5), dtype="float16"),
    ),
    way_out(
        "names an axis of shape",
        draws(fx.Orthogonal(1, (0,), (-3,)), (2, 3, 4)),
        draws(fx.Orthogonal(1, (0,), (-2,)), (2, 3, 4)),
    ),
    way_out("Call it first", draws(fx.Normal), draws(fx.Normal())),
    way_out("Try fillox.Normal()", draws("normal"), draws(fx.Normal())),
)

test_windows = follow(
    way_out(
        "Scale it",
        makes(fx.stft, window=[1e300] * 8, shape=CONV1D),
        makes(fx.stft, window=[1.0] * 8, shape=CONV1D),
    ),
    way_out(
        "pass a window of that length",
        draws(fx.stft(window=scipy.signal.get_window("hann", 5)), CONV1D),
        draws(fx.stft(window=scipy.signal.get_window("hann", 5), layout="in_out"), CONV1D),
        draws(fx.stft(window=scipy.signal.get_window("hann", 8)), CONV1D),
    ),
    way_out(
        "Use a longer frame",
        draws(fx.stft(), (2, 1, 2)),
        draws(fx.stft(), (2, 1, 4)),
        draws(fx.stft(window="hamming"), (2, 1, 2)),
    ),
    way_out(
        "a Fourier kernel needs",
        draws(fx.stft(window=None), (1, 1, 5)),
        draws(fx.stft(window=None, layout="in_out"), (1, 1, 5)),
    ),
    way_out("Pass the weight of a 1-D", draws(fx.stft(), CONV2D), draws(fx.stft(), CONV1D)),
)

test_schemes = follow(
    way_out(
        "For a bias use bias_uniform(fan_in)",
        draws(fx.kaiming_normal(), 4),
        draws(fx.bias_uniform(9), 4),
        makes(fx.kaiming_normal, fans=(9, 4), shape=4),
        makes(fx.xavier_uniform, fans=(9, 4), shape=4),
        makes(fx.lecun_normal, fans=(9, 4), shape=4),
    ),
    way_out(
        "or leave slope out",
        lambda: fx.gain("relu", slope=0.2),
        lambda: fx.gain(nonlinearity="leaky_relu", slope=0.2),
        lambda: fx.gain("relu"),
    ),
    way_out("a smaller gain", makes(fx.xavier_normal, 1e200), makes(fx.xavier_normal, 1e20)),
    way_out("names an axis twice", lambda: fx.Axes(0, 0), lambda: fx.Axes(0, 1)),
    way_out(
        "Check groups and layout",
        draws(fx.dirac(3), (4, 3, 6)),
        draws(fx.dirac(2), (4, 3, 6)),
        draws(fx.dirac(3, layout="in_out"), (4, 3, 6)),
    ),
    way_out("Reshape the", draws(fx.orthogonal(), 4), draws(fx.orthogonal()), draws(NORMAL, 4)),
    way_out("use orthogonal()", draws(fx.delta_orthogonal()), draws(fx.orthogonal())),
    way_out("use dirac()", draws(fx.identity(), CONV2D), draws(fx.dirac(), CONV2D)),
    way_out("use identity()", draws(fx.dirac()), draws(fx.identity())),
    way_out("channels included", draws(fx.bilinear(), (3, 3)), draws(fx.bilinear(), CONV2D)),
    way_out(
        "for unequal sides use Tent(",
        draws(fx.bilinear(), (3, 3, 1, 2)),
        draws(fx.bilinear("in_out"), (3, 3, 1, 2)),
        draws(fx.Tent((2, 3)), (3, 3, 1, 2)),
    ),
    way_out(
        "use sparse_gaussian(keep)",
        draws(fx.sparse(0.1), CONV2D),
        draws(fx.sparse_gaussian(0.9), CONV2D),
    ),
    way_out("Use Constant(1)", draws(fx.positive_unit_ball(), ()), draws(fx.Constant(1), ())),
)

test_other_frameworks_rules = follow(
    way_out("Use shape (1,)", draws(caffe.xavier(), ()), draws(caffe.xavier(), (1,))),
    way_out("for both. Use Constant", makes(paddle.uniform_random, 1, 1), draws(fx.Constant(1))),
    way_out("{} must not exceed {}", makes(caffe.uniform, 2, 1), makes(caffe.uniform, 1, 2)),
    way_out(
        "Pass the format that the weight has",
        draws(bigdl.xavier(format="gp_out_in_kw_kh")),
        draws(bigdl.xavier(format="out_in")),
    ),
)

MASK = np.array([True, False, True, False])

test_shapes_and_seeds = follow(
    way_out(
        "Split it under several names",
        draws(NORMAL, (2, 2**58), index=(0, 0)),
        *(draws(NORMAL, 2**58, index=0, name=f"row {i}") for i in range(2)),
    ),
    way_out(
        "pass numpy.flatnonzero(mask)",
        draws(NORMAL, index=MASK),
        draws(NORMAL, index=np.flatnonzero(MASK)),
    ),
    way_out(
        "use Stream(s.seed, rounds, s.generator)",
        lambda: fx.Stream(fx.Stream(1), 7),
        lambda: fx.Stream(fx.Stream(1).seed, 7, fx.Stream(1).generator),
    ),
    way_out(
        'pass generator="{}"', lambda: fx.Stream(1, "ars"), lambda: fx.Stream(1, generator="ars")
    ),
    way_out(
        "pass fillox.random_seed()", draws(NORMAL, seed=None), draws(NORMAL, seed=fx.random_seed())
    ),
)
