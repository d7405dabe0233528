"""Each expression means on lanes what it means on NumPy's arrays."""

from functools import cache

import numpy as np
import pytest
from llvmlite import ir

from fillox.engine.core.formats import BITS, FLOAT_FORMATS
from fillox.engine.ir.lanes import F32, U32, U64, Target, select, wide_product
from fillox.engine.ir.program import Program
from fillox.engine.ir.spec import Formula, Input
from tests.support.programs import on_both

ANY = [
    lambda x, y: (x + y) * (x - y),
    lambda x, y: (3 + x) * (5 - y),
    lambda x, y: 7 * x - y * 2,
    lambda x, y: -x,
    lambda x, y: abs(y),
    lambda x, y: x < y,
    lambda x, y: x <= y,
    lambda x, y: x > y,
    lambda x, y: x >= y,
    lambda x, y: x == y,
    lambda x, y: x != y,
    lambda x, y: x == 0,
    lambda x, y: 1 != y,  # noqa: SIM300
    lambda x, y: 2 <= x,  # noqa: SIM300
    lambda x, y: ~(x < y) ^ ((x > 1) & (y > 1) | (x == 1)),
]
FLOATS = [lambda x, y: x / y, lambda x, y: 1 / x, lambda x, y: np.float32(0.5) - y]
INTEGERS = [
    lambda x, y: x // y,
    lambda x, y: x % y,
    lambda x, y: 1000 // y + 1000 % x + x // 7 + y % 0,
    lambda x, y: (x & y) ^ (6 & ~x | 9 ^ y),
    lambda x, y: x << (y & 31) ^ x >> (y & 15),
    lambda x, y: 3 << (y & 15) ^ 99999 >> (x & 15),
]


def expressions(dtype):
    return ANY + (FLOATS if dtype.kind == "f" else INTEGERS)


@cache
def formula_for(dtype):
    """One kernel for them all, in which a scalar picks the expression."""

    def chosen(block, which, xs, ys):
        values = list(xs)
        for k, expression in enumerate(expressions(dtype)):
            for i, result in enumerate(map(expression, xs, ys)):
                number = result if result.kind == xs[0].kind else select(result, xs[0].like(1), 0)
                values[i] = select(which == k, number, values[i])
        return values

    stored = FLOAT_FORMATS.get(dtype.name, BITS[dtype.itemsize])
    return Formula(chosen, (Input(BITS[8]), *[Input(stored, is_array=True)] * 2), stored)


@on_both
@pytest.mark.parametrize("dtype", [np.dtype(x) for x in ("u4", "u8", "f4", "f8")], ids=str)
def test_operators_agree_with_numpy(fill, dtype):
    if dtype.kind == "f":
        edges = [0.0, -0.0, 1, -1, 2, 0.1, 3e38, 1e-40, np.inf, -np.inf, np.nan]
    else:
        most = np.iinfo(dtype).max
        edges = [0, 1, 2, 31, 1001, most // 3, most // 2, most // 2 + 1, most]
    x, y = np.meshgrid(*[np.array(edges, dtype)] * 2)
    for k, expression in enumerate(expressions(dtype)):
        program = Program(formula_for(dtype), k.to_bytes(8, "little"))
        found = fill(np.empty_like(x), program, seed=0, arrays=(x, y))
        with np.errstate(all="ignore"):
            expected = expression(x, y).astype(dtype)
        np.testing.assert_array_equal(found, expected, f"expression {k}")
        assert (np.signbit(found) == np.signbit(expected))[expected == 0].all(), k


def folded_products(block, xs, ys):
    return [3 * high ^ low for high, low in map(wide_product, xs, ys)]


@on_both
def test_both_factors_of_a_wide_product_can_vary(fill):
    x, y = np.random.default_rng(0).integers(0, 1 << 32, (2, 300), "u4")
    formula = Formula(folded_products, (Input(BITS[4], is_array=True),) * 2, BITS[4])
    found = fill(np.empty_like(x), Program(formula, b""), seed=0, arrays=(x, y))
    np.testing.assert_array_equal(found, 3 * (x.astype("u8") * y >> 32).astype("u4") ^ x * y)


@pytest.mark.parametrize(
    "misuse",
    [
        lambda x, word, long: bool(x == 0.0),
        lambda x, word, long: 0 < x < 1,
        lambda x, word, long: x in [1.0, 2.0],
        lambda x, word, long: x == "0",
        lambda x, word, long: x == None,  # noqa: E711
        lambda x, word, long: hash(x),
        lambda x, word, long: x + word,
        lambda x, word, long: word == long,
        lambda x, word, long: word * 0.5,
        lambda x, word, long: word + (1 << 32),
        lambda x, word, long: word < -1,
        lambda x, word, long: word / 2,
        lambda x, word, long: word << 32,
        lambda x, word, long: long >> 64,
        lambda x, word, long: x // 2,
        lambda x, word, long: x & 1,
    ],
)
def test_what_has_no_exact_meaning_raises(misuse):
    function = ir.Function(ir.Module(), ir.FunctionType(ir.VoidType(), [F32, U32, U64]), "f")
    target = Target(ir.IRBuilder(function.append_basic_block()))
    with pytest.raises(TypeError):
        misuse(*map(target.scalar, function.args))
