"""All that is specific to one instruction set."""

from dataclasses import dataclass, replace

from llvmlite import binding

from fillox.engine.process.forks import once
from fillox.engine.process.numba_private import processor


@dataclass(frozen=True)
class InstructionSet:
    name: str
    lanes: int = 4
    """How many uint32 fill one register."""
    registers: int = 1
    """How many registers of blocks are in flight, a power of two.

    Four hide the latency of the multiplies and the square root, which is worth some spills.
    """
    float64_registers: int = 1
    """The same for float64, which runs two planes in step and so needs fewer."""
    wide_multiply: str = ""
    """Assembly for the 64-bit products $2 * $3, if LLVM's own is slow.

    It leaves those of the even lanes in $0, and those of the odd lanes in $1.
    """
    sorts_halves: bool = False
    """Whether `wide_multiply` instead leaves all the high halves in $0 and the low ones in $1.

    Sorted here or later, the high halves have the middle two of every four lanes swapped.
    """
    shift_out: str = ""
    """Assembly for $0 = $1 << $2 that gives 0 for a shift of 32, which LLVM leaves undefined."""
    vector_constraint: str = ""
    """Names a vector register in inline assembly, if that is used to fix the order of work."""
    converts_to_half: bool = False
    aes_blocks: int = 0
    """How many one AES instruction takes, if there is one."""
    streams: bool = False
    """Whether non-temporal stores are used."""


PORTABLE = InstructionSet("portable")
NEON = InstructionSet("neon", registers=4, float64_registers=2, converts_to_half=True)
SSE2 = InstructionSet("sse2", streams=True)
AVX2 = replace(
    SSE2,
    name="avx2",
    lanes=8,
    registers=4,
    float64_registers=2,
    # Left to itself LLVM spends more shuffles, and twice the registers on the multipliers.
    wide_multiply="""
        vpsrlq $$32, $2, $0
        vpmuludq $3, $2, $1
        vpmuludq $3, $0, $0
        vshufps $$0xdd, $0, $1, $0
        vpmulld $3, $2, $1
    """,
    sorts_halves=True,
    shift_out="vpsllvd $2, $1, $0",
    vector_constraint="v",
)
AVX512 = replace(
    AVX2,
    name="avx512",
    lanes=16,
    # Two are as fast in the cache, but slower when their sixteen lines are streamed at once.
    float64_registers=1,
    # One shuffle gathers the low halves here, where Intel's vpmulld takes two operations.
    wide_multiply="""
        vmovshdup $2, $1
        vpmuludq $3, $1, $1
        vpmuludq $3, $2, $0
    """,
    sorts_halves=False,
    # With 32 registers, LLVM's own order is as fast and spills less.
    vector_constraint="",
)


@once
def instruction_set() -> InstructionSet:
    """That of the CPU which Numba compiles for; NUMBA_CPU_FEATURES changes it."""
    triple, model, flags = processor()
    architecture, features = triple.partition("-")[0], flags.split(",")
    if architecture in ("aarch64", "arm64"):
        # On a Mac, LLVM may give only the model's name.
        has_aes = "+aes" in features or (model.startswith("apple-") and "-aes" not in features)
        return replace(NEON, aes_blocks=int(has_aes))
    if architecture != "x86_64":
        return PORTABLE
    binding.initialize_native_asmparser()
    aes_blocks = int("+aes" in features)
    # Numba's NUMBA_ENABLE_AVX=0 removes "avx", which the later extensions need.
    if "+avx2" not in features or "-avx" in features:
        return replace(SSE2, aes_blocks=aes_blocks)
    isa = AVX512 if "+avx512f" in features else AVX2
    aes_blocks *= isa.lanes // 4 if "+vaes" in features else 1
    return replace(isa, converts_to_half="+f16c" in features, aes_blocks=aes_blocks)
