"""Every kernel is compiled, assembled and executed, and gives the CPU's bytes."""

from dataclasses import replace
from itertools import combinations_with_replacement

import numpy as np
import pytest

import fillox as fx
from fillox._check.cases import fills
from fillox._check.table import pinned
from fillox.engine.core.dtypes import FLOATS
from fillox.engine.cuda.kernel import Kernel
from fillox.engine.ir.lanes import U32, pick
from fillox.engine.ir.program import Program
from tests.engine.cuda.every_rule import RULES, hardest
from tests.engine.cuda.interpreted import (
    HOPPER,
    TURING,
    InterpretedGpu,
    cases_by_spec,
    compiled,
    needs_toolkit,
    spec_for,
)
from tests.engine.cuda.machine_code import instructions_an_element, listing, loop_length, spills
from tests.support.programs import on_cpu

pytestmark = needs_toolkit

CASES = cases_by_spec()
SPECS = [spec for spec in CASES if spec]
PINNED = pinned()
ONES = 0xFFFFFFFF
SLOW_SPECS = [spec for i, spec in enumerate(SPECS) if i % (6 if "_philox7_" in spec.name() else 2)]
QUICK_RULES = fx.Constant, fx.Normal, fx.Integers, fx.Rademacher, fx.Gamma, fx.Categorical


def slow_if(condition, value):
    return pytest.param(value, marks=[pytest.mark.slow] * condition)


def place_of(words, plane, rounds):
    """A seed, and the position at which its plane holds these four words: Philox in reverse."""
    for key in range(1 << 16):
        c0, c1, c2, c3 = words
        for done in reversed(range(rounds)):
            k0, k1 = key + done * 0x9E3779B9 & ONES, done * 0xBB67AE85 & ONES
            x0, x2 = (
                c3 * pow(0xD2511F53, -1, 1 << 32) & ONES,
                c1 * pow(0xCD9E8D57, -1, 1 << 32) & ONES,
            )
            c0, c1, c2, c3 = (
                x0,
                c0 ^ k0 ^ x2 * 0xCD9E8D57 >> 32,
                x2,
                c2 ^ k1 ^ x0 * 0xD2511F53 >> 32,
            )
        if c1 >> 24 == plane:
            return fx.Stream(key | c2 << 64 | c3 << 96, rounds), 4 * ((c1 & 0xFFFFFF) << 32 | c0)
    raise AssertionError("no key reaches that plane")


def agrees(gpu, rule, dtype, seed, start, count, offset=0):
    size, start = (x >> (np.dtype(dtype).kind == "c") for x in (1 << 58, start))
    where = {"seed": seed, "shape": (size,), "index": slice(start, start + count)}
    found = gpu.fill(np.empty(count, dtype), rule, offset=offset, **where)
    return found.tobytes() == fx.fill(np.empty(count, dtype), rule, **where).tobytes()


def test_reversed_philox_finds_the_words():
    seed, start = place_of([0, 1, ONES, 7], 0, 7)
    found = fx.sample(1 << 58, fx.Bits(), seed=seed, index=slice(start, start + 4))
    assert found.tolist() == [0, 1, ONES, 7]


# One test for each spec, so that each is compiled once however the tests are shared out.
@pytest.mark.parametrize(
    "spec", [slow_if(x in SLOW_SPECS, x) for x in SPECS], ids=lambda spec: spec.name()
)
def test_kernels_assemble_without_spills_and_give_the_pinned_and_the_cpus_bytes(spec):
    kernels = {Kernel(spec, strided) for strided in (False, True)}
    for kernel in kernels:
        assert "st.global.v4.u32" in compiled(kernel, HOPPER)
        assert spills(compiled(kernel, HOPPER)) == 0

    gpu, first = InterpretedGpu(), CASES[spec][0]
    assert {c.name: c.digest(gpu.fill) for c in CASES[spec]} == {
        c.name: PINNED[c.name] for c in CASES[spec]
    }
    assert set(gpu.launched) == kernels

    # A run with a head and a tail that is out of step with memory. For Philox, of extreme words.
    gpu = InterpretedGpu(grid=(3, 5))
    for words in [0, ONES, ONES, 0], [1 << 31, 1 << 30, ONES >> 1, 3 << 30]:
        seed, start = place_of(words, 0, first.rounds)
        seed = replace(seed, generator=first.generator)
        assert agrees(gpu, first.rule, first.dtype, seed, start - 17, 38, offset=2)


@pytest.mark.parametrize(
    "spec",
    [
        s
        for s in SPECS
        if s.generator.rounds == 10
        and s.formula.stored.bits > 8
        and ("float16" in s.name() or "box_muller" in s.name())
    ],
    ids=lambda spec: spec.name(),
)
@pytest.mark.sampled(3)
def test_oldest_gpu_gives_the_same_bytes_without_packed_conversions(spec):
    gpu, case = InterpretedGpu(TURING), CASES[spec][-1]
    assert agrees(gpu, case.rule.resolve(case.parts[0][0]), case.dtype, 5, 0, 1001)
    assert spills(compiled(*gpu.launched, TURING), TURING) == 0


@pytest.mark.parametrize("capability", [(7, 5), (8, 0), (8, 9), (10, 0), (12, 0)], ids=str)
def test_each_generation_assembles_and_runs_a_strided_kernel(capability):
    gpu, out = InterpretedGpu(capability), np.empty((9, 40), "bfloat16")[:, :35]
    expected = fx.sample(out.shape, fx.Normal(), seed=1, dtype=out.dtype)
    assert gpu.fill(out, fx.Normal(), seed=1).tobytes() == expected.tobytes()
    assert spills(compiled(*gpu.launched, capability), capability) == 0


@pytest.mark.parametrize("itemsize", [1, 2, 4, 8])
def test_copy_kernels_assemble_without_spills(itemsize):
    gpu = InterpretedGpu()
    gpu.fill(np.empty((5, 7), f"i{itemsize}", order="F"), fx.identity(), seed=0)
    assert spills(compiled(*gpu.launched, HOPPER)) == 0


@pytest.mark.parametrize("kind", {type(case.rule).__name__: 0 for case in CASES[None]})
@pytest.mark.sampled(2)
def test_rules_of_several_steps_arrive_with_their_pinned_digests(kind):
    gpu, cases = InterpretedGpu(), [x for x in CASES[None] if type(x.rule).__name__ == kind]
    assert {x.name: x.digest(gpu.fill) for x in cases} == {x.name: PINNED[x.name] for x in cases}
    assert not any(spills(compiled(kernel, HOPPER)) for kernel in set(gpu.launched))


def test_sums_give_their_pinned_digests():
    gpu, cases = InterpretedGpu(), [case for case in fills() if case.scale is not None]
    assert {x.name: x.digest(gpu.fill) for x in cases} == {x.name: PINNED[x.name] for x in cases}
    assert any(kernel.spec.formula.adds for kernel in gpu.launched)


@pytest.mark.parametrize(
    "form",
    [
        *(slow_if(kind not in QUICK_RULES, hardest(kind)) for kind in RULES),
        hardest(fx.Exponential)._replace(adds=False),
    ],
    ids=str,
)
def test_each_rule_reads_arrays_and_adds_without_spills(form):
    assert form.faults() == []


@pytest.mark.parametrize("dtype", ["bool", "float32", "float64"])
def test_mask_words_that_tie_are_settled_by_the_next_plane(dtype):
    high = 0x4C000000
    p = (high + 0.5) / 2**32
    rule = fx.Bernoulli(p) if dtype == "bool" else fx.sparse_gaussian(p)
    seed, start = place_of([high] * 4, 3, 10)
    tied = fx.sample(1 << 58, rule, seed=seed, dtype=dtype, index=slice(start, start + 4))
    assert tied.any()
    assert agrees(InterpretedGpu(), rule, dtype, seed, start - 40, 100)


@pytest.mark.parametrize(
    ("rule", "most"), [(fx.Uniform(), 22), (fx.Normal(), 45)], ids=["uniform", "normal"]
)
def test_float32_takes_few_machine_instructions_an_element(rule, most):
    # Ten rounds of Philox alone need nine.
    assert 9 < instructions_an_element(spec_for(rule, "float32")) <= most


def test_loop_length_follows_branches():
    code = "NOP|.L_a:|IADD|@P0 BRA `(.L_b)|CALL|NOP|.L_b:|"
    code += "STG.E.128|BRA `(.L_c)|NOP|.L_c:|@P1 BRA `(.L_a)|EXIT"
    lines = [text if text.endswith(":") else f"  /*00*/ {text} ;" for text in code.split("|")]
    assert loop_length("\n".join(lines)) == 5


def test_spills_are_noticed():
    spec = spec_for(fx.TruncatedNormal(low=3, high=9), "float64")
    ptx = compiled(Kernel(spec, strided=True), HOPPER)
    ptx = ptx.replace(".minnctapersm 2", ".maxnreg 24").replace(".maxntid 256, 1, 1", "")
    assert spills(ptx) > 0


def test_clamp_is_not_assembled_as_min_and_max_which_order_the_zeros():
    spec = spec_for(fx.Uniform(100.1, 101.3), "float32")
    code = listing(compiled(Kernel(spec), HOPPER))
    assert spec.formula.clamped
    assert "FSETP" in code
    assert "FMNMX" not in code


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_16_bit_floats_are_clamped_in_pairs_but_zeros_keep_their_signs(dtype):
    stored, edges = FLOATS[np.dtype(dtype)], [-1.0, -0.0, 0.0, 2.0**-24, 1.0]
    values = np.array([*edges, *(-x for x in edges), 1e-42, -1e-42, 1.003, 1e30, -1e30], "f4")

    def listed(block, *given):
        return [pick(given, i.resize(U32)) for i in block.indices()]

    for bounds in combinations_with_replacement([*edges[:3], -0.0, *edges[3:]], 2):
        program = Program.of_floats(listed, stored, *values.tolist(), 0.5, *bounds, clamped=True)
        found = InterpretedGpu().fill(np.empty(16, dtype), program, seed=0)
        assert found.tobytes() == on_cpu(np.empty(16, dtype), program, seed=0).tobytes(), bounds
    code = listing(compiled(Kernel(spec_for(fx.Uniform(), dtype)), HOPPER))
    assert code.count("HMNMX2") == 8
