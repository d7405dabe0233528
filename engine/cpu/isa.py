"""All that is specific to one instruction set."""

from dataclasses import dataclass
from functools import cache

from llvmlite import binding
from numba.core.registry import cpu_target


@dataclass(frozen=True)
class InstructionSet:
    name: str
    lanes: int
    """How many uint32 fill one register."""
    registers: int
    """How many registers of blocks are in flight: enough to hide latency, too few to spill."""
    even_odd_multiply: bool = False
    """Whether a 32 by 32 to 64-bit multiply reads every other lane, as on x86."""
    pinned_shuffle: str = ""
    """Assembly that gathers the odd lanes of two registers, where LLVM would use several."""
    converts_to_half: bool = False
    streams: bool = False
    """Whether non-temporal stores are used."""
    float_control: str = ""
    """The register that can make a thread flush subnormals to zero."""


@cache
def instruction_set() -> InstructionSet:
    """That of the CPU which Numba compiles for; NUMBA_CPU_FEATURES changes it."""
    triple, _, flags = cpu_target.target_context.codegen().magic_tuple()
    features = {flag[1:] for flag in flags.split(",") if flag.startswith("+")}
    return describe(triple.partition("-")[0], features)


def describe(architecture: str, features: set[str]) -> InstructionSet:
    if architecture in ("aarch64", "arm64"):
        return InstructionSet(
            "neon", lanes=4, registers=4, converts_to_half=True, float_control="fpcr"
        )
    if architecture != "x86_64":
        return InstructionSet("portable", lanes=4, registers=1)
    if "avx2" not in features:
        return InstructionSet(
            "sse2",
            lanes=4,
            registers=1,
            even_odd_multiply=True,
            streams=True,
            float_control="mxcsr",
        )
    binding.initialize_native_asmparser()
    wide = "avx512f" in features
    return InstructionSet(
        "avx512" if wide else "avx2",
        lanes=16 if wide else 8,
        registers=2,
        even_odd_multiply=True,
        pinned_shuffle="vshufps $$0xdd, $2, $1, $0",
        converts_to_half="f16c" in features,
        streams=True,
        float_control="mxcsr",
    )
