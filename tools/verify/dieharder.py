"""dieharder on the raw stream, and on streams that users draw side by side."""

import subprocess
import sys
from collections import Counter

from tools.verify.report import verdict

TESTS = [0, 1, 2, 3, 4, 8, 9, 10, 11, 12, 13, 15, 16, 100, 101, 102, *range(202, 210)]
"""Those that dieharder rates Good, less the slow 17, and 200 and 201, which are whole series."""
WEAK_ROUNDS = {"philox": 3, "ars": 2}


def results(source, tests):
    """(name, p-value, assessment) of each result. Each test reads on where the last one stopped."""
    with subprocess.Popen([sys.executable, "-m", *source.split()], stdout=subprocess.PIPE) as words:
        try:
            for test in tests:
                command = ["dieharder", "-g", "200", "-d", str(test)]
                table = subprocess.check_output(command, stdin=words.stdout, text=True)
                rows = [[cell.strip() for cell in line.split("|")] for line in table.splitlines()]
                rows = [row for row in rows if row[-1] in ("PASSED", "WEAK", "FAILED")]
                if not rows:
                    raise RuntimeError(f"dieharder gave no result for test {test}:\n{table}")
                yield from ((row[0], float(row[-2]), row[-1]) for row in rows)
        finally:
            words.kill()


def check(source, tests=TESTS, should_fail=False):
    found = list(results(source, tests))
    counts = Counter(assessment for *_, assessment in found)
    doubts = "".join(f"; {name} {p}" for name, p, assessment in found if assessment != "PASSED")
    tally = ", ".join(f"{counts[word]} {word.lower()}" for word in ("PASSED", "WEAK", "FAILED"))
    return verdict(bool(counts["FAILED"]) == should_fail, f"{source}: {tally}{doubts}")


def battery(generator):
    weak = f"tools.verify.streams weakened {WEAK_ROUNDS[generator]} {generator}"
    passed = check(weak, [0, 8, 15], should_fail=True)
    for rounds in 10, 7:
        passed &= check(f"fillox bits --seed 0 --rounds {rounds} --generator {generator}")
        for kind in "seeds", "names", "planes":
            passed &= check(f"tools.verify.streams {kind} {rounds} {generator}")
    return passed


def main():
    return battery("philox") & battery("ars")
