"""Looks at the machine code that a GPU would be given. Needs no GPU.

`python -m tests.engine.cuda.machine_code` prints the counts that docs/gpu.md gives.
"""

import re
import subprocess
import tempfile
from collections import deque
from pathlib import Path

import numpy as np

import fillox as fx
from fillox.engine.cuda.compiler import assemble
from fillox.engine.cuda.geometry import group_size
from fillox.engine.cuda.kernel import Kernel
from fillox.engine.generators import spec_of
from fillox.engine.tensor import work_for_sum
from tests.engine.cuda.interpreted import HOPPER, compiled, spec_for


def listing(ptx):
    from cuda.pathfinder import find_nvidia_binary_utility

    tool = find_nvidia_binary_utility("nvdisasm")
    assert tool, "nvdisasm is missing: install the test group"
    with tempfile.TemporaryDirectory() as folder:
        (cubin := Path(folder, "kernel.cubin")).write_bytes(assemble(ptx, HOPPER)[0])
        return subprocess.check_output([tool, "-c", cubin], text=True)


def spills(ptx, capability=HOPPER):
    return assemble(ptx, capability)[1]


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


def instructions_an_element(spec, batched=False):
    """For a contiguous array on an H100."""
    code = listing(compiled(Kernel(spec, batched=batched), HOPPER))
    return loop_length(code) / group_size(spec.formula.stored.itemsize)


def _row(rule, dtype):
    plain, added = spec_for(rule, dtype), work_for_sum(rule, (1,), np.dtype(dtype), 1.0)
    return [
        instructions_an_element(plain),
        instructions_an_element(spec_for(rule, dtype, ("philox", 7))),
        instructions_an_element(plain, batched=True),
        instructions_an_element(spec_of(added.formula, ("philox", 10))),
    ]


if __name__ == "__main__":
    print("| Rule | dtype | `fill` | 7 rounds | `fill_many` | `add` |\n|---|---|--:|--:|--:|--:|")
    for rule in fx.Uniform(), fx.Normal(), fx.TruncatedNormal(low=-2, high=2):
        for dtype in "float32", "bfloat16":
            counts = (f"{count:.1f}" for count in _row(rule, dtype))
            print(f"| `{rule!r}`", dtype, *counts, sep=" | ", end=" |\n")
