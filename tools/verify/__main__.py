"""Runs the slow checks. Each prints one line, and any failure sets the exit status."""

import argparse
import sys
from importlib import import_module

PARTS = [
    *("sweeps", "float64", "samples", "rejection"),
    *("draws", "independence", "permutations", "structured", "dieharder"),
    *("sameness", "releases", "cuda", "soak"),
]


def passes(part):
    print(f"== {part}", flush=True)
    return import_module(f"tools.verify.{part}").main()


parser = argparse.ArgumentParser("python -m tools.verify", description=__doc__)
parser.add_argument("parts", nargs="*", default=PARTS, help=f"by default all: {', '.join(PARTS)}")
parts = parser.parse_args().parts
if not {*parts} <= {*PARTS}:
    parser.error(f"a part is one of {', '.join(PARTS)}")
if failed := [part for part in parts if not passes(part)]:
    sys.exit(f"Failed: {', '.join(failed)}")
