"""Faults planted in a compiled kernel, to show that the interpreter's verdict can be no."""

import re

import numpy as np
import pytest

import fillox as fx
from tests.engine.cuda.instructions import arithmetic
from tests.engine.cuda.interpreted import InterpretedGpu, needs_toolkit
from tests.engine.cuda.memory import Fault

pytestmark = needs_toolkit

WIDE_STORE = r"(st\.global\.v4\.u32\s+\[%rd\d+)(\].*;)"


def gives_the_cpus_bytes(pattern, replacement, dtype="float32"):
    def plant(ptx):
        edited, count = re.subn(pattern, replacement, ptx, count=1)
        assert count, "the kernel has no such place"
        return edited

    found = InterpretedGpu(edit=plant).fill(np.empty(403, dtype), fx.Normal(1, 3), seed=3)
    return found.tobytes() == fx.sample(403, fx.Normal(1, 3), seed=3, dtype=dtype).tobytes()


def test_harmless_edit_passes():
    assert gives_the_cpus_bytes(r"add\.rn\.f32 (\S+), (\S+), (\S+);", r"add.rn.f32 \1, \3, \2;")


@pytest.mark.parametrize(
    ("pattern", "replacement", "dtype"),
    [
        pytest.param("-766435501", "-766435503", "float32", id="Philox multiplier"),
        pytest.param(
            r"(?s)(.*)fma\.rn\.f32 (\S+), (\S+), (\S+), (\S+);",
            r"\1mul.rn.f32 \2, \3, \4;\nadd.rn.f32 \2, \2, \5;",
            "float32",
            id="one more rounding",
        ),
        pytest.param(r"(?s)(.*cvt\.rn\.f32)\.s32", r"\1.u32", "float32", id="sign"),
        pytest.param(r"(bf16x2\.f32 \S+), (\S+), (\S+);", r"\1, \3, \2;", "bfloat16", id="halves"),
    ],
)
def test_wrong_arithmetic_changes_the_bytes(pattern, replacement, dtype):
    assert not gives_the_cpus_bytes(pattern, replacement, dtype)


@pytest.mark.parametrize(
    ("pattern", "replacement", "message"),
    [
        (r"mul\.rn\.f32", "mul.f32", "unknown instruction"),
        (r"fma\.rn\.f32", "fma.rn.ftz.f32", "unknown instruction"),
        (r"sqrt\.rn", "sqrt.approx", "unknown instruction"),
        (r"add\.rn\.f32", "max.ftz.f32", "unknown instruction"),
        (r"sqrt\.rn\.f32.*", "", "read before it is set"),
        (WIDE_STORE, "", "was not written"),
        (WIDE_STORE, r"\1\2\n\1\2", "written twice"),
        (WIDE_STORE, r"\1+4\2", "misaligned"),
        (WIDE_STORE, r"\1+-16\2", "outside the output"),
        (WIDE_STORE, r"\1+4096\2", "outside an allocation"),
        (r"%nctaid\.x", "1", "written twice"),
    ],
)
def test_forbidden_instructions_and_wrong_stores_fault(pattern, replacement, message):
    with pytest.raises(Fault, match=message):
        gives_the_cpus_bytes(pattern, replacement)


@pytest.mark.parametrize(
    ("opcode", "operands", "expected"),
    [
        ("shl.b32", (1, 32), 0),
        ("shr.s32", (1 << 31, 40), 0xFFFFFFFF),
        ("mul.hi.u64", ((1 << 64) - 1, (1 << 64) - 1), (1 << 64) - 2),
        ("shf.l.wrap.b32", (0x33221100, 0x77665544, 40), 0x66554433),
        ("prmt.b32", (0x33221100, 0x77665544, 0x5410), 0x55441100),
        # (1 + 2^-23)^2 - (1 + 2^-22) is 2^-46, which a separate product would lose.
        ("fma.rn.f32", (0x3F800001, 0x3F800001, 0xBF800002), (127 - 46) << 23),
        ("cvt.rn.bf16x2.f32", (0x3F808000, 0x3F818000), 0x3F803F82),
    ],
)
def test_instructions_follow_the_manual_at_their_edges(opcode, operands, expected):
    assert arithmetic(opcode)(*(np.array([x], np.uint64) for x in operands)).tolist() == [expected]
