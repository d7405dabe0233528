"""Assembles PTX with NVIDIA's own tools, and counts instructions. Needs no GPU.

`python -m tests.engine.cuda.machine_code` prints the counts that docs/gpu.md gives.
"""

import re
import subprocess
import tempfile
from collections import deque
from pathlib import Path

import fillox as fx
from fillox.engine.cuda.geometry import group_size
from fillox.engine.cuda.kernel import Kernel
from tests.engine.cuda.interpreted import HOPPER, compiled, spec_for


def _run(tool, *arguments):
    from cuda.pathfinder import find_nvidia_binary_utility

    path = find_nvidia_binary_utility(tool)
    assert path, f"{tool} is missing: install the test group"
    done = subprocess.run([path, *arguments], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout + done.stderr


def assemble(ptx, *options, listing=False):
    """ptxas's report, or the listing of the machine code."""
    with tempfile.TemporaryDirectory() as folder:
        source, cubin = Path(folder, "kernel.ptx"), Path(folder, "kernel.cubin")
        source.write_text(ptx)
        architecture = re.search(r"\.target (\w+)", ptx)[1]
        report = _run("ptxas", "-v", f"-arch={architecture}", *options, source, "-o", cubin)
        return _run("nvdisasm", "-c", cubin) if listing else report


def spills(report):
    """Bytes of local memory that a kernel needs, stores and loads."""
    sizes = re.findall(r"(\d+) bytes (?:stack frame|spill)", report)
    assert sizes, report
    return sum(map(int, sizes))


def loop_length(listing):
    """The instructions that a thread issues from one 16-byte store until it is back there.

    That is the shortest cycle, which leaves out ragged ends, ties, and the slow paths of division
    and square root. Instructions whose guard is false count too.
    """
    labels, code = {}, []
    for line in listing.splitlines():
        if match := re.fullmatch(r"(\.L_\w+):", line):
            labels[match[1]] = len(code)
        elif match := re.match(r"\s+/\*\w+\*/\s+(.*?)\s*;", line):
            code.append(match[1])
    start = next(i for i, text in enumerate(code) if "STG.E.128" in text)
    seen, paths = set(), deque([(start, 1)])
    while True:
        place, length = paths.popleft()
        jump = re.search(r"\bBRA\b.*\((\.L_\w+)\)", code[place])
        ends = re.match(r"EXIT|RET|BRA `", code[place]) or "CALL" in code[place]
        for following in [place + 1] * (not ends) + ([labels[jump[1]]] if jump else []):
            if following == start:
                return length
            if following not in seen:
                seen.add(following)
                paths.append((following, length + 1))


def instructions_an_element(rule, dtype, rounds=10):
    """For a contiguous array on sm_90."""
    spec = spec_for(rule, dtype, ("philox", rounds))
    listing = assemble(compiled(Kernel(spec, strided=False), HOPPER), listing=True)
    return loop_length(listing) / group_size(spec.formula.stored.itemsize)


if __name__ == "__main__":
    print("| Rule | dtype | 10 rounds | 7 rounds |\n|---|---|--:|--:|")
    for rule in fx.Uniform(), fx.Normal(), fx.TruncatedNormal(low=-2, high=2):
        for dtype in "float32", "bfloat16":
            counts = (f"{instructions_an_element(rule, dtype, rounds):.1f}" for rounds in (10, 7))
            print(f"| `{rule!r}`", dtype, *counts, sep=" | ", end=" |\n")
