"""ARS, against published answers and a second implementation, by each way of computing it."""

import platform
from functools import cache

import numpy as np
import pytest

import fillox as fx
from fillox._check.cases import fills
from fillox.engine.core.formats import BITS
from fillox.engine.cpu.isa import instruction_set
from fillox.engine.elementwise.base import program
from fillox.engine.generators.ars import ars
from fillox.engine.ir.program import Program
from fillox.engine.ir.spec import SPANS
from fillox.engine.process.numba_private import processor
from tests.reference import rules, samplers, words
from tests.support.cases import assert_same_bytes
from tests.support.processes import run_python
from tests.support.programs import on_both, on_cpu

PI = (
    (0x243F6A88, 0x85A308D3, 0x13198A2E, 0x03707344),
    (0xA4093822, 0x299F31D0, 0x082EFA98, 0xEC4E6C89),
)
RANDOM123 = [
    ((0,) * 4, (0,) * 4, 10, "8d73ee19 506401ef 13c2dbe4 0cbe9c0d"),
    ((0,) * 4, (0,) * 4, 7, "dacf61ff c45798f3 113c7eeb 101e27f3"),
    ((1, 0, 0, 0), (0,) * 4, 10, "e13e46e4 e6676c69 8b30059f d644aa73"),
    ((1, 0, 0, 0), (0,) * 4, 7, "345732fc 1ca03d43 642eb57d 7244c49c"),
    (*PI, 10, "a516e7d6 8357ad74 5b59b3ec 8763fff3"),
    (*PI, 7, "d1df87af f67d43ba 4f66afdb 393dcb2d"),
]
STREAM = {"seed": 3**80, "rounds": 7, "generator": "ars"}
CASES = [case for case in fills() if case.generator == "ars"]


def in_hex(values):
    return " ".join(f"{int(word):08x}" for word in values)


@cache
def encrypting(rounds):
    def transform(block, low_key, high_key, counter):
        return ars([counter], (high_key, low_key), rounds)[0]

    return transform


def engine_ars(counter, key, rounds, fill=on_cpu):
    """At any counter, also one that no element has."""
    halves, out = np.uint32(key).view(np.uint64).tolist(), np.empty(4, np.uint32)
    encrypt = Program.of_bits(encrypting(rounds), out.dtype, halves).reading(BITS[4])
    return fill(out, encrypt, seed=0, arrays=[np.uint32(counter)])


def test_the_reference_gives_random123s_known_answers():
    assert [in_hex(words.ars(*given)) for *given, _ in RANDOM123] == [x[-1] for x in RANDOM123]


@on_both
def test_the_engine_gives_random123s_known_answers(fill):
    for *given, answer in RANDOM123:
        assert in_hex(engine_ars(*given, fill)) == answer


ELSEWHERE = """
from fillox._check.table import pinned
from tests.engine.generators.test_ars import *
test_the_engine_gives_random123s_known_answers(on_cpu)
assert [x.name for x in CASES[:{count}] if x.digest() != pinned()[x.name]] == []
print(instruction_set().name, instruction_set().aes_blocks)
"""


@pytest.mark.skipif(platform.machine() not in ("x86_64", "AMD64"), reason="needs x86-64")
@pytest.mark.parametrize(
    ("features", "chosen"),
    [
        ("+avx2,+fma,+aes,+vaes", "avx2 2"),
        ("+avx2,+avx512f,+avx512bw,+avx512dq,+avx512vl,+fma,+aes", "avx512 1"),
        ("+avx2,+fma,+aes", "avx2 1"),
        ("+sse2,+aes", "sse2 1"),
    ],
)
@pytest.mark.parametrize("count", [4, pytest.param(len(CASES), marks=pytest.mark.slow)])
@pytest.mark.sampled(4)
def test_narrower_instructions_give_the_known_answers_and_digests(features, chosen, count):
    """The host's own, and the table, run with all the other digests."""
    if not set(features.split(",")) <= set(processor()[2].split(",")):
        pytest.skip("this CPU lacks them")
    if chosen == f"{instruction_set().name} {instruction_set().aes_blocks}":
        pytest.skip("they are the host's own")
    script = ELSEWHERE.format(count=count)
    assert run_python(script, NUMBA_CPU_NAME="x86-64", NUMBA_CPU_FEATURES=features) == chosen


@pytest.mark.parametrize("seed", [0, 2**64 - 1, 2**128 - 1, 3**80])
@pytest.mark.parametrize("start", [0, 2**34 - 401, 2**58 - 1000])
def test_bits_are_the_references_words(seed, start):
    index, stream = np.s_[start : start + 1000], fx.Stream(seed, 7, "ars")
    expected = words.plane(words.named(seed, "w", "ars"), 0, np.r_[index], 7, "ars")
    found = fx.sample(1 << 58, fx.Bits(), seed=stream, name="w", index=index)
    assert found.tolist() == expected.tolist()


SPANNING = [
    (fx.Uniform(-1, 3), "float16"),
    (fx.Normal(0.25, 1.7), "float32"),
    (fx.Exponential(), "float32"),
    (fx.LogNormal(), "float32"),
    (fx.TruncatedNormal(low=-2, high=2), "float32"),
    (fx.TruncatedNormal(low=-1, high=4), "float32"),
]


def test_each_transform_that_takes_words_of_several_blocks_has_a_case():
    assert {program(x, np.dtype(dtype)).formula.transform for x, dtype in SPANNING} == set(SPANS)


@pytest.mark.parametrize(
    ("rule", "dtype"), [*SPANNING, (fx.Normal(), "bfloat16"), (fx.Normal(), "float64")], ids=str
)
def test_rules_read_its_planes_as_they_read_philoxs(rule, dtype):
    found = fx.sample(600, rule, seed=fx.Stream(**STREAM), dtype=dtype)
    assert_same_bytes(found, rules.sample(np.arange(600), rule, dtype, **STREAM))


def test_retries_read_the_planes_of_their_own_blocks():
    found = fx.sample(9999, rule := fx.Gamma(1.25, 0.7), seed=fx.Stream(**STREAM))
    assert_same_bytes(found, samplers.sample((9999,), rule, "f4", **STREAM))
