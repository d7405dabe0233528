"""Tiles for instruction sets that this CPU may lack: their lane logic, and their assembly."""

import re
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from llvmlite import binding, ir

import fillox as fx
from fillox.engine.core.dtypes import DTYPES
from fillox.engine.core.stream import PLAIN
from fillox.engine.cpu import isa, kernels, tile
from fillox.engine.elementwise.base import program
from fillox.engine.generators import spec_of
from fillox.engine.ir.lanes import U32, U64

MACHINES = {
    "avx2": (isa.AVX2, "x86_64-unknown-linux-gnu", "haswell"),
    "avx512": (isa.AVX512, "x86_64-unknown-linux-gnu", "skylake-avx512"),
    "neon": (isa.NEON, "aarch64-unknown-linux-gnu", "neoverse-n1"),
}


def assembly(machine, rule, dtype, algorithm=PLAIN, aes_blocks=0):
    """The instructions of one tile, as LLVM optimises and assembles them for a machine."""
    instructions, triple, cpu = MACHINES[machine]
    binding.initialize_all_targets()
    binding.initialize_all_asmprinters()
    if machine != "neon" and not binding.get_process_triple().startswith("x86_64"):
        pytest.skip("llvmlite parses inline assembly only for the host")
    isa.instruction_set()
    module = ir.Module()
    module.triple = triple
    function = ir.Function(module, ir.FunctionType(ir.VoidType(), [U64] * 3), "tile")
    builder = ir.IRBuilder(function.append_basic_block())
    formula = program(rule, DTYPES[dtype]).formula
    instructions = replace(instructions, converts_to_half=True, aes_blocks=aes_blocks)
    target = tile.TileTarget(builder, tile.fitted(instructions, formula))
    to, block, arguments = function.args
    high, low = target.scalar(block).halves()
    data = tile.compute(
        target,
        spec_of(formula, algorithm),
        tile.arguments_of(target, formula, arguments),
        U32,
        choose=lambda places: ir.VectorType(U32, target.lanes)(places),
        number=lambda places: (high, places + low),
    )
    tile.store(target, data, to, streaming=False)
    builder.ret_void()
    features = ["", "+aes", "+vaes"][min(aes_blocks, 2)]
    compiler = binding.Target.from_triple(triple).create_target_machine(cpu, features, opt=3)
    parsed = binding.parse_assembly(str(module))
    passes = binding.create_pass_builder(compiler, binding.create_pipeline_tuning_options(2))
    passes.getModulePassManager().run(parsed, passes)
    return re.findall(r"^\t([a-z].*)", compiler.emit_assembly(parsed), re.MULTILINE), target.lanes


@pytest.mark.parametrize("dtype", ["float32", "float16", "bfloat16", "float64"])
@pytest.mark.parametrize(
    ("machine", "root", "per_register"),
    [("avx2", r"vsqrtp.*ymm", 8), ("avx512", r"vsqrtp.*zmm", 16), ("neon", r"fsqrt\tv", 4)],
)
def test_normal_tiles_use_whole_registers_and_call_nothing(machine, root, per_register, dtype):
    lines, lanes = assembly(machine, fx.Normal(), dtype)
    registers = lanes // per_register * (2 if dtype == "float64" else 1)
    assert sum(bool(re.match(root, line)) for line in lines) == 2 * registers
    names = Counter(line.split()[0] for line in lines)
    assert not {"callq", "bl", "vpextrd", "vpinsrd", "vmulss", "vmulsd"} & set(names)
    products = names["vpmuludq"] or 2 * names["umull2"]
    # Of ten rounds' twenty wide products, two are the same in every lane.
    assert 30 * registers < products <= 36 * registers
    assert names["umull"] <= names["umull2"] + 4


@pytest.mark.parametrize(
    ("machine", "blocks", "one_round"),
    [
        ("avx512", 4, r"vaesenc.*zmm"),
        ("avx512", 1, r"vaesenc.*xmm"),
        ("avx2", 2, r"vaesenc.*ymm"),
        ("neon", 1, r"aese\t"),
    ],
)
def test_ars_takes_one_instruction_a_round_for_each_register(machine, blocks, one_round):
    lines, lanes = assembly(machine, fx.Uniform(), "float32", ("ars", 7), blocks)
    assert sum(bool(re.match(one_round, line)) for line in lines) == 7 * lanes // blocks


class TwoHalves(tile.TileTarget):
    """AVX-512's multiply acts within each 128 bits, so two of half the width stand in for one."""

    def wide_product(self, x, y):
        narrow = tile.VectorTarget(
            self.builder, replace(self.isa, lanes=8, registers=2 * self.isa.registers)
        )
        return tuple(replace(half, target=self) for half in narrow.wide_product(x, y))


OTHER_WIDTH = {
    "avx2": (replace(isa.AVX512, shift_out=""), TwoHalves),
    "avx512": (isa.AVX2, tile.TileTarget),
}


@pytest.mark.skipif(isa.instruction_set().name not in OTHER_WIDTH, reason="needs AVX2")
@pytest.mark.parametrize(
    ("rule", "dtype"),
    [(fx.Normal(), name) for name in ("float32", "float16", "float64")]
    + [(fx.Integers(0, 1 << 22), "int64"), (fx.Bernoulli(0.3), "bool")],
    ids=str,
)
@pytest.mark.parametrize("algorithm", [PLAIN, ("ars", 7)], ids=str)
@pytest.mark.sampled(2)
def test_the_other_vector_width_gives_the_same_bytes(rule, dtype, algorithm, monkeypatch, tmp_path):
    expected = fx.sample(5000, rule, seed=fx.Stream(0, *algorithm[::-1]), dtype=dtype)
    monkeypatch.setenv("FILLOX_CACHE_DIR", str(tmp_path))
    other, target = OTHER_WIDTH[isa.instruction_set().name]
    blocks = min(isa.instruction_set().aes_blocks, 2)
    other = replace(other, aes_blocks=blocks, converts_to_half=True)
    monkeypatch.setattr(kernels, "instruction_set", lambda: other)
    monkeypatch.setattr(tile, "TileTarget", target)
    checked, out = program(rule, expected.dtype), np.zeros_like(expected)
    kernel = kernels.run_kernel.__wrapped__(spec_of(checked.formula, algorithm))
    arguments = bytes(16) + checked.scalars
    kernel.call(out.ctypes.data, 0, out.size, arguments, 1, 0)
    assert out.tobytes() == expected.tobytes()

    columns = np.zeros((4, 192), dtype)
    kernel = kernels.crosswise_kernel.__wrapped__(spec_of(checked.formula, algorithm))
    kernel.call(columns.ctypes.data, 0, 192, arguments, 1, 0, 20, columns.strides[0], 0, 4, 0, 0)
    assert columns.T.tobytes() == expected.reshape(-1, 20)[:192, :4].tobytes()
