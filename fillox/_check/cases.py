"""The cases whose digests are pinned. Add cases freely, but never change one."""

import math
from collections.abc import Callable, Iterator
from hashlib import sha256
from typing import Any, Literal, NamedTuple

import numpy as np

import fillox as fx
from fillox._check.generators import GeneratorCase, generator_cases
from fillox._check.samplers import Parts, sampler_cases
from fillox.engine.core.dtypes import COMPONENTS, DTYPES, FLOATS, INTEGERS, Array, DType
from fillox.engine.core.part import part_at
from fillox.engine.core.stream import ROUNDS, GeneratorName

Fill = Callable[..., object]
"""Anything that fills a NumPy array as `fillox.fill` does or, given a scale, `fillox.add`."""

SEED = 0xFEDCBA98_76543210_8BADF00D_C0FFEE11

_NEAR_AND_FAR: Parts = (
    ((1003,), None),
    # Row 1 crosses 2^34, where the counter carries. The last row ends close to 2^58.
    ((1 << 24, (1 << 34) - 101), np.s_[[1, (1 << 24) - 1, 1 << 20], :257]),
)
_COMPLEX: Parts = (((503,), None), ((1 << 24, (1 << 33) - 51), np.s_[[1, (1 << 24) - 1], :129]))
_KERNEL: Parts = (((12, 10, 3, 3), None), ((1 << 20, 1 << 21, 3, 5), np.s_[-3:, 5:9]))
_MATRIX: Parts = (((37, 21), None), ((18, 70), np.s_[::-2, 3:]))
_SMALL_KERNEL: Parts = (((12, 6, 3, 3), None), ((8, 4, 5), np.s_[1:, ::2]))
_FRAMES: Parts = (((17, 1, 30), None), ((513, 2, 401), np.s_[-3:, 1, ::7]))
_EACH_ROUTE: Parts = (
    # Whole blocks, with a carry at row 2^14; then rows that start inside one; then lone elements.
    ((1 << 20, 1 << 20), np.s_[(1 << 14) - 70 : (1 << 14) + 80, 8:20]),
    ((21, 75), None),
    ((9, 70), np.s_[:, ::3]),
)


def fill_or_add(out: Any, rule: fx.Rule, **arguments: Any) -> Any:
    return (fx.add if "scale" in arguments else fx.fill)(out, rule, **arguments)


def _set_to_be_added_to(out: Array) -> None:
    """Values that every float holds exactly, after some that processors treat differently."""
    out[...] = np.arange(out.size).reshape(out.shape) % 15 / 4 - 1.75
    if out.dtype.kind == "c":
        out.imag = 1 - out.real
    else:
        bits = out.view(f"i{out.itemsize}")
        negative_nan, subnormal, negative_zero = -1, 1, np.iinfo(bits.dtype).min
        bits.flat[:3] = negative_nan, subnormal, negative_zero


class Case(NamedTuple):
    label: str
    rule: fx.Rule
    dtype: DType
    rounds: int
    parts: Parts
    """The shape and index of each fill."""
    order: Literal["C", "F"] = "C"
    """Of the output in memory. The digest is always of C order."""
    generator: GeneratorName = "philox"
    scale: float | None = None
    """If the values are to be added, their factor."""

    @property
    def name(self) -> str:
        return f"{self.label}-{self.dtype}-{self.generator.removeprefix('philox')}{self.rounds}"

    def digest(self, fill: Fill = fill_or_add) -> str:
        """The first 64 bits of the SHA-256 of the parts' little-endian bytes."""
        digest, seed = sha256(), fx.Stream(SEED, self.rounds, self.generator)
        held = self.dtype if self.dtype in COMPONENTS else f"i{self.dtype.itemsize}"
        for shape, index in self.parts:
            # An element that is skipped must not hold the right value by chance.
            out = np.full(part_at(shape, index).shape, -91, held, self.order)
            view = out.view(self.dtype)
            arguments = {"seed": seed, "name": self.label, "shape": shape, "index": index}
            if self.scale is None:
                fill(view, self.rule, **arguments)
            else:
                _set_to_be_added_to(view)
                fill(view, self.rule, scale=self.scale, **arguments)
            digest.update(out.astype(out.dtype.newbyteorder("<")).tobytes())
        return digest.hexdigest()[:16]


def _float_rules(dtype: DType) -> dict[str, fx.Rule]:
    """Parameters that reach each transform, with subnormals and both zeros among the values."""
    tiny, truncated = float(FLOATS[dtype].smallest_normal), fx.TruncatedNormal
    return {
        "uniform": fx.Uniform(-0.3, 0.9),
        "uniform_unit": fx.Uniform(),
        "uniform_clamped": fx.Uniform(100.1, 101.3),
        "uniform_subnormal": fx.Uniform(-tiny / 4, tiny / 4),
        "normal": fx.Normal(0.25, 1.7),
        "normal_subnormal": fx.Normal(0, tiny / 8),
        "truncated_normal_bulk": truncated(0.1, 0.02, low=0.06, high=0.13),
        "truncated_normal_central": truncated(0, 0.02, low=-0.01, high=2),
        "truncated_normal_upper_tail": truncated(low=5.5, high=math.inf),
        "truncated_normal_lower_tail": truncated(1, 2, low=-3, high=0),
        "truncated_normal_flat": truncated(0, 1e20, low=-1, high=2),
        "exponential": fx.Exponential(0.7),
        "log_normal": fx.LogNormal(0.1, 0.9),
        "log_normal_underflowing": fx.LogNormal(FLOATS[dtype].max_exponent * -0.75, 3),
        "sparse_gaussian": fx.sparse_gaussian(0.3, 0.5, 2.0),
    }


def _elementwise(dtype: DType) -> dict[str, fx.Rule]:
    rules: dict[str, fx.Rule] = {
        "constant": fx.Constant(0.1 if dtype in FLOATS else 1),
        "bernoulli": fx.Bernoulli(0.3),
    }
    if dtype in FLOATS:
        rules |= _float_rules(dtype)
    elif dtype in INTEGERS:
        least, greatest = int(np.iinfo(dtype).min), int(np.iinfo(dtype).max)
        rules["integers"] = fx.Integers(least + 3, least + min(greatest, 3_000_000_000))
        rules["integers_all"] = fx.Integers(least, greatest + 1)
        if dtype.itemsize == 8:
            rules["integers_32_bits"] = fx.Integers(5, 5 + (1 << 32))
            rules["integers_many"] = fx.Integers(least + 7, greatest // 3)
        if dtype.kind == "u" and dtype.itemsize >= 4:
            rules["bits"] = fx.Bits()
    else:
        rules["integers"] = fx.Integers(0, 2)
    return rules


def _schemes() -> dict[str, tuple[fx.Rule, Parts]]:
    return {
        "variance_scaling": (fx.VarianceScaling(1.3, "fan_avg", "truncated_normal"), _KERNEL),
        "kaiming_normal": (fx.kaiming_normal(), _KERNEL),
        "kaiming_uniform": (fx.kaiming_uniform("leaky_relu", 0.2, "fan_out"), _KERNEL),
        "xavier_normal": (fx.xavier_normal(1.5), _KERNEL),
        "xavier_uniform": (fx.xavier_uniform(groups=2), _KERNEL),
        "lecun_normal": (fx.lecun_normal(), _KERNEL),
        "lecun_uniform": (fx.lecun_uniform(), _KERNEL),
        "bias_uniform": (fx.bias_uniform(768), _KERNEL),
        "orthogonal": (fx.orthogonal(1.5), _MATRIX),
        "orthogonal_large": (fx.orthogonal(), (((150, 203), None),)),
        "delta_orthogonal": (fx.delta_orthogonal(0.7), _SMALL_KERNEL),
        "bilinear": (fx.bilinear(), (((2, 2, 4, 4), None), ((3, 1, 5, 5), np.s_[1:]))),
        "stft": (fx.stft(), _FRAMES),
        "stft_imag": (fx.stft("imag", "blackman", "spectrum", True), _FRAMES),
        "sparse": (fx.sparse(0.3), _MATRIX),
        "positive_unit_ball": (fx.positive_unit_ball(), _MATRIX),
    }


def _ports() -> dict[str, fx.Rule]:
    """Other frameworks' initialisers."""
    bigdl, caffe, flodl = fx.compat.bigdl, fx.compat.caffe, fx.compat.flodl
    jittor, paddle = fx.compat.jittor, fx.compat.paddle
    return {
        "bigdl_cmul": bigdl.cmul(),
        "bigdl_msra": bigdl.msra(),
        "bigdl_random_normal": bigdl.random_normal(0.1, 0.3),
        "bigdl_random_uniform": bigdl.random_uniform(),
        "bigdl_xavier": bigdl.xavier(),
        "caffe_bilinear": caffe.bilinear(),
        "caffe_constant": caffe.constant(0.2),
        "caffe_gaussian": caffe.gaussian(0, 0.1, sparse=5),
        "caffe_msra": caffe.msra(),
        "caffe_positive_unitball": caffe.positive_unitball(),
        "caffe_uniform": caffe.uniform(),
        "caffe_xavier": caffe.xavier(),
        "flodl_kaiming_normal": flodl.kaiming_normal(90, 0.1),
        "flodl_kaiming_uniform": flodl.kaiming_uniform(90, 0.1),
        "flodl_uniform_bias": flodl.uniform_bias(90),
        "flodl_xavier_normal": flodl.xavier_normal(90, 108),
        "flodl_xavier_uniform": flodl.xavier_uniform(90, 108),
        "jittor_constant": jittor.constant(0.2),
        "jittor_gauss": jittor.gauss(),
        "jittor_invariant_uniform": jittor.invariant_uniform(),
        "jittor_relu_invariant_gauss": jittor.relu_invariant_gauss(),
        "jittor_uniform": jittor.uniform(-1, 3),
        "jittor_xavier_gauss": jittor.xavier_gauss(),
        "jittor_xavier_uniform": jittor.xavier_uniform(),
        "paddle_uniform_random": paddle.uniform_random(),
    }


def _float8_cases(dtype: DType) -> Iterator[Case]:
    """Only the last rounding differs from float32's, so a few transforms stand for all."""
    rules = _elementwise(dtype)
    few = "constant bernoulli uniform_unit normal normal_subnormal truncated_normal_bulk"
    for label in few.split():
        yield Case(label, rules[label], dtype, 10, _NEAR_AND_FAR)
    for label in "kaiming_normal", "orthogonal", "bilinear", "stft", "sparse", "positive_unit_ball":
        rule, parts = _schemes()[label]
        yield Case(label, rule, dtype, 10, parts)
    yield Case("identity", fx.identity(0.3), dtype, 10, _MATRIX)
    yield Case("transposed", rules["normal"], dtype, 10, _EACH_ROUTE, "F")


def _complex_cases(dtype: DType) -> Iterator[Case]:
    rules = _float_rules(COMPONENTS[dtype]) | {"constant": fx.Constant(0.1 - 0.7j)}
    for label in "constant", "uniform", "normal":
        yield Case(label, rules[label], dtype, 10, _COMPLEX)
    for label in "variance_scaling", "kaiming_normal", "kaiming_uniform":
        yield Case(label, _schemes()[label][0], dtype, 10, _KERNEL)
    yield Case("transposed", rules["normal"], dtype, 10, _MATRIX, "F")


def _ars_cases() -> Iterator[Case]:
    """The transforms are Philox's, so there is one for each way of reading words."""
    normal, plain = fx.Normal(0.25, 1.7), _NEAR_AND_FAR
    for label, rule, dtype, rounds, parts in (
        ("bits", fx.Bits(), "uint32", 10, plain),
        ("bits", fx.Bits(), "uint32", 7, plain),
        ("normal", normal, "float64", 10, plain),
        ("normal", normal, "float32", 7, plain),
        ("bernoulli", fx.Bernoulli(0.3), "bool", 7, plain),
        ("gamma", fx.Gamma(1.25, 0.7), "float32", 7, plain),
        (
            "permutation",
            fx.Permutation(),
            "int64",
            7,
            (((10**15,), np.s_[-300:]), ((1 << 58,), np.s_[:999:7])),
        ),
        ("orthogonal", fx.orthogonal(1.5), "float32", 7, _MATRIX),
    ):
        yield Case(label, rule, DTYPES[dtype], rounds, parts, generator="ars")
    with_odd_sides = *_EACH_ROUTE, ((67, 35), None)
    yield Case("transposed", normal, DTYPES["float32"], 7, with_odd_sides, "F", "ars")


def _sums() -> Iterator[Case]:
    """Only the last step differs from a fill's, so a few rules stand for all."""
    normal, plain = fx.Normal(0.25, 1.7), _NEAR_AND_FAR
    floats = "float64", "float32", "float16", "bfloat16", "float8_e4m3fn"
    by_column = fx.Normal(0.25, np.arange(70) / 8)
    rows = ((9, 70), None), ((1 << 40, 70), np.s_[[1 << 33, -1], ::-3])
    for label, rule, dtype, scale, parts in (
        *(("add", normal, dtype, -0.3, plain) for dtype in floats),
        ("add", normal, "complex64", -0.3, _COMPLEX),
        ("add_subnormal", normal, "float32", 1e-41, plain),
        ("add_overflowing", normal, "float16", 3e4, plain),
        ("add_overflowing", normal, "float8_e4m3fn", 200, plain),
        ("add_arrays", by_column, "float32", 1.1, rows),
        # An element that is tried again must still be added to once.
        ("add_rejecting", fx.Gamma(1.25, 0.7), "float32", 1.1, plain),
    ):
        yield Case(label, rule, DTYPES[dtype], 10, parts, scale=scale)
    yield Case("add_transposed", normal, DTYPES["float32"], 10, _EACH_ROUTE, "F", scale=1.1)


def fills() -> Iterator[Case]:
    """The cases that any device can run."""
    floats = [dtype for dtype in FLOATS if dtype.itemsize > 1]
    for rounds in ROUNDS:
        for dtype in *floats, *INTEGERS, DTYPES["bool"]:
            for label, rule in _elementwise(dtype).items():
                yield Case(label, rule, dtype, rounds, _NEAR_AND_FAR)
            yield Case("identity", fx.identity(), dtype, rounds, _MATRIX)
            yield Case("dirac", fx.dirac(2), dtype, rounds, _SMALL_KERNEL)
        for dtype in floats:
            for label, (rule, parts) in _schemes().items():
                yield Case(label, rule, dtype, rounds, parts)
            for label, rule in _ports().items():
                yield Case(label, rule, dtype, rounds, (((12, 10, 3, 3), None),))
    for dtype in *floats, DTYPES["bool"]:
        rule = fx.Normal(0.25, 1.7) if dtype in FLOATS else fx.Bernoulli(0.3)
        yield Case("transposed", rule, dtype, 10, _EACH_ROUTE, "F")
    for dtype in FLOATS:
        if dtype not in floats:
            yield from _float8_cases(dtype)
    for dtype in COMPONENTS:
        yield from _complex_cases(dtype)
    for label, sampler, name, rounds, parts in sampler_cases(_NEAR_AND_FAR):
        yield Case(label, sampler, DTYPES[name], rounds, parts)
    yield from _ars_cases()
    yield from _sums()


def cases() -> Iterator[Case | GeneratorCase]:
    yield from fills()
    yield from generator_cases(SEED)
