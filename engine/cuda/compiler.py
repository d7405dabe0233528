"""From a kernel to machine code, by numba-cuda and nvJitLink or from disk. Needs no driver."""

import re
from pathlib import Path
from typing import Any

from llvmlite import ir

from fillox.engine.cuda.geometry import MOST_THREADS
from fillox.engine.cuda.kernel import Kernel, emit
from fillox.engine.cuda.target import Capability, PtxTarget
from fillox.engine.process.cache import CacheFile
from fillox.engine.process.forks import delaying_forks, imported, once
from fillox.engine.process.numba_private import mend_numba_cuda

TO_CUDA_12 = (
    "pip uninstall nvidia-nvvm nvidia-nvjitlink nvidia-cuda-nvrtc && pip install 'fillox[cu12]'"
)
"""CUDA 13's libraries are found first, so they must go."""
_NEWEST_PTX: Capability = (9, 0)
"""Later GPUs take it too, and NVVM may be too old to know them."""


@once
def bindings(library: str) -> Any:
    """NVIDIA's Python module for the driver, or for a library of its toolkit."""
    try:
        imported("numba_cuda")
        return imported(f"cuda.bindings.{library}")
    except ImportError as error:
        raise ImportError(
            "Filling a CUDA array needs numba-cuda: pip install 'fillox[cu13]', or 'fillox[cu12]' "
            "if your torch is built for CUDA 12, or your driver is older than 580."
        ) from error


@once
def toolchain() -> tuple[Any, ...]:
    """Tells one set of compilers from another. Raises if any is missing."""
    major, finder, sizes = bindings("driver").CUDA_VERSION // 1000, imported("cuda.pathfinder"), []
    for library in "nvvm", "nvJitLink", "nvrtc":
        try:
            # NVVM's own version number has stood still for years.
            sizes.append(Path(finder.load_nvidia_dynamic_lib(library).abs_path).stat().st_size)
        except finder.DynamicLibNotFoundError as error:
            raise ImportError(
                f"Filling a CUDA array needs the {library} library of CUDA {major}, the release "
                f"that cuda-bindings is for here. To get it, run: pip install 'fillox[cu{major}]'"
            ) from error
    return imported("numba_cuda").__version__, *sizes


@once
def numba_cuda() -> Any:
    """The `numba.cuda` module, ready to compile. It takes a second, which cached kernels spare."""
    toolchain()
    cuda = imported("numba.cuda")
    if cuda.config.ENABLE_CUDASIM:
        raise RuntimeError("Numba's CUDA simulator cannot run fillox. Unset NUMBA_ENABLE_CUDASIM.")
    mend_numba_cuda()
    return cuda


@delaying_forks()
def ptx(kernel: Kernel, capability: Capability) -> str:
    """The code for a device of this compute capability, in which the kernel has its own name."""
    cuda, count, capability = numba_cuda(), kernel.arguments, min(capability, _NEWEST_PTX)
    # Numba passes each item of the tuple by value.
    signature = (cuda.types.UniTuple(cuda.types.uint64, count),)

    def generate(context: Any, builder: ir.IRBuilder, _: Any, packed: Any) -> Any:
        target = PtxTarget(builder, capability)
        values = [builder.extract_value(packed[0], i) for i in range(count)]
        emit(target, kernel, [target.scalar(value) for value in values])
        return context.get_dummy_value()

    intrinsic = imported("numba.cuda.extending").intrinsic
    body = intrinsic(lambda typing_context, arguments: (cuda.types.void(*signature), generate))
    # Unless it is told how few blocks on a multiprocessor will do, ptxas spills or repeats work to
    # fit in more. Two leave a thread 128 registers, and `assemble` goes down to one if need be.
    bounds = MOST_THREADS, 2
    # The defaults follow environment variables.
    options = {"debug": False, "opt": True, "fastmath": False, "launch_bounds": bounds}
    code, _ = cuda.compile_ptx(lambda given: body(given), signature, cc=capability, **options)
    return str(code.replace(re.findall(r"\.entry (\w+)", code)[0], kernel.name))


def _taken(linker: Any, handle: int, what: str) -> bytes:
    found = bytearray(getattr(linker, f"get_{what}_size")(handle))
    getattr(linker, f"get_{what}")(handle, found)
    return bytes(found)


def assemble(code: str, capability: Capability) -> tuple[bytes, int]:
    """The cubin of some PTX, and the bytes of local memory that it needs, stores and loads."""
    linker, (major, minor) = bindings("nvjitlink"), capability
    options = [f"-arch=sm_{major}{minor}" + "a" * (major >= 9), "-Xptxas=-v"]
    # ptxas can report only if it runs, which the driver's own cache would spare it.
    options += ["-no-cache"] * (linker.version() >= (12, 8))
    handle = linker.create(len(options), options)
    try:
        linker.add_data(handle, linker.InputType.PTX, code.encode(), len(code), "fillox.ptx")
        linker.complete(handle)
        made, report = _taken(linker, handle, "linked_cubin"), _taken(linker, handle, "info_log")
    except linker.nvJitLinkError as error:
        raise _refusal(code, _taken(linker, handle, "error_log").decode()) from error
    finally:
        linker.destroy(handle)
    spilled = sum(map(int, re.findall(rb"(\d+) bytes (?:stack|spill)", report)))
    if spilled and ".minnctapersm 2" in code:
        return assemble(code.replace(".minnctapersm 2", ".minnctapersm 1"), capability)
    return made, spilled


def _refusal(code: str, complaint: str) -> Exception:
    if "Unsupported .version" not in complaint:
        return RuntimeError(f"nvJitLink refused a kernel: {complaint}")
    nvvm, (major, minor) = re.findall(r"release ([\d.]+)", code)[0], bindings("nvjitlink").version()
    package = "nvidia-cuda-nvcc-cu12" if major == 12 else "nvidia-nvvm"
    pin = f"pip install '{package}=={major}.{minor}.*'"
    return RuntimeError(
        f"CUDA's libraries do not match: nvJitLink {major}.{minor}, which torch may have chosen, "
        f"cannot read the code of NVVM {nvvm}. To mend that, run: "
        f"{pin if nvvm.startswith(f'{major}.') else TO_CUDA_12}"
    )


def cubin(kernel: Kernel, capability: Capability) -> bytes:
    entry = CacheFile(kernel.name, (capability, toolchain()))
    if (code := entry.load()) is None:
        code, _ = assemble(ptx(kernel, capability), capability)
        entry.save(code)
    return code
