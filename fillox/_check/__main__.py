"""`fillox check` for a machine that has neither click nor rich."""

import argparse
import sys

from fillox._check.cases import cases
from fillox._check.run import FILLS, check

parser = argparse.ArgumentParser("python -m fillox._check", description=__doc__)
parser.add_argument("--device", choices=FILLS, default="cpu")
sys.exit(0 if check(parser.parse_args().device, cases()) else 1)
