"""Every element-wise rule in every form of CUDA kernel: assembled for an H100, and interpreted."""

from concurrent.futures import ProcessPoolExecutor
from itertools import product

from tests.engine.cuda.every_rule import RULES, Form, hardest
from tools.verify.report import verdict

DTYPES = ["float64", "float32", "bfloat16", "float8_e5m2", "int64", "uint64", "uint8"]


def faults_of(form):
    try:
        form.expected()
    except (TypeError, ValueError):
        return None
    return [f"{form}: {fault}" for fault in form.faults()]


def main():
    passed = True
    with ProcessPoolExecutor() as pool:
        for kind in RULES:
            arrays = {False, hardest(kind).has_arrays}
            forms = (Form(kind, *x) for x in product(DTYPES, arrays, (False, True), "CF"))
            results = [x for x in pool.map(faults_of, forms, chunksize=2) if x is not None]
            faults = [fault for found in results for fault in found]
            summary = f"{kind.__name__}: {len(results)} forms"
            passed &= verdict(results and not faults, "\n".join([summary, *faults]))
    return passed
