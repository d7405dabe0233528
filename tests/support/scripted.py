"""The engine's real vector code, fed chosen words in place of Philox's."""

import ctypes
from functools import cache
from itertools import count

import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import cpu_target

from fillox.engine.cpu.gathering import GatheringTarget
from fillox.engine.cpu.isa import instruction_set
from fillox.engine.cpu.kernels import MAX_LANES
from fillox.engine.elementwise.base import program
from fillox.engine.ir.lanes import U32, U64, Lanes
from fillox.engine.ir.packing import encode, pack
from fillox.engine.ir.spec import SEED_ARGUMENTS, Block

PLANES = 5
_serial = count()


@cache
@global_compiler_lock
def _compile(formula):
    name = f"scripted_{next(_serial)}"
    library = cpu_target.target_context.codegen().create_library(name)
    module = library.create_ir_module(name)
    function = ir.Function(module, ir.FunctionType(ir.VoidType(), [U64] * 4), name)
    out, words, blocks, parameters = function.args
    builder = ir.IRBuilder(function.append_basic_block())
    target = GatheringTarget(builder, instruction_set())
    order = tuple(range(target.lanes))

    def at(address, index, kind, size):
        return builder.inttoptr(builder.add(address, builder.mul(index, U64(size))), kind)

    slots = [
        target.scalar(builder.load(at(parameters, U64(i), U64.as_pointer(), 8), align=1))
        for i in range(formula.arguments - SEED_ARGUMENTS)
    ]
    with cgutils.for_range_slice(builder, U64(0), blocks, U64(target.lanes)) as (block, _):

        def row(address, number, kind):
            index = builder.add(builder.mul(blocks, U64(number)), block)
            vector = ir.VectorType(kind, target.lanes)
            return at(address, index, vector.as_pointer(), kind.width // 8)

        def plane(p):
            loads = [builder.load(row(words, 4 * p + i, U32), align=4) for i in range(4)]
            return [Lanes(target, U32, load, order) for load in loads]

        values = formula.values(Block(lambda _, planes: list(map(plane, planes)), None), slots)
        bits = encode(formula.stored, values, True, target.to_float16)
        for i, x in enumerate(pack(formula.stored, bits)):
            builder.store(target.ordered(x, order), row(out, i, x.kind), align=4)
    builder.ret_void()
    library.add_ir_module(module)
    address = library.get_pointer_to_function(name)
    return ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * 4)(address), library


def run(compiled, words, out):
    """Run a `Program` on `words[plane, place in block, block]`, into `out[packed word, block]`."""
    kernel, _ = _compile(compiled.formula)
    kernel(out.ctypes.data, words.ctypes.data, words.size // len(words) // 4, compiled.scalars)


def transform(rule, dtype, planes):
    """The values of consecutive elements whose words on plane p are `planes(p)`."""
    dtype, size = np.dtype(dtype), len(planes(0))
    blocks = -(-size // (4 * MAX_LANES)) * MAX_LANES
    words = np.zeros((PLANES, 4 * blocks), np.uint32)
    words[:, :size] = [planes(p) for p in range(PLANES)]
    out = np.empty((min(dtype.itemsize, 4), blocks), f"u{max(dtype.itemsize, 4)}")
    run(program(rule, dtype), words.reshape(PLANES, blocks, 4).transpose(0, 2, 1).copy(), out)
    return out.T.ravel().view(dtype)[:size]


def as_planes(words, bits):
    """Planes that hold these integers as both the data word and the mask word."""
    words = np.array(words, object) << 64 - bits
    high, low = (words >> 32).astype(np.uint64), (words & 0xFFFFFFFF).astype(np.uint64)
    return [high, low, low, high, low].__getitem__


def extreme_words(bits, reach=2):
    """Words next to each power of two, its root-two multiple, and their complements."""
    roots = [0x16A09E8 << shift >> 24 for shift in range(bits)]
    eighths = [i << bits - 3 for i in range(8)]
    centres = [*eighths, *(1 << shift for shift in range(bits)), *roots]
    near = {(centre + i) % 2**bits for centre in centres for i in range(-reach, reach + 1)}
    return sorted(near | {2**bits - 1 - word for word in near})


def extreme_pairs(bits):
    """Each extreme word at an even place and at an odd one, beside several others."""
    words = extreme_words(bits, reach=1)
    ends = [0, 1, 2, 2**bits - 3, 2**bits - 1]
    angles = [((i << bits - 3) + j) % 2**bits for i in range(8) for j in (-1, 0)]
    pairs = [*zip(words, words[len(words) // 3 :] + words, strict=False)]
    return [word for pair in pairs + [(x, y) for x in ends for y in angles] for word in pair]
