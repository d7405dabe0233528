"""One line for each check."""

ALPHA = 1e-6


def verdict(passed, text):
    print("ok  " if passed else "FAIL", text, flush=True)
    return bool(passed)


def judge(name, p_values, should_fail=False):
    """Judge named p-values. A sound generator fails each with probability `ALPHA`."""
    found = dict(p_values)
    worst = min(found, key=found.get)
    failed = not all(p >= ALPHA for p in found.values())
    text = f"{name}: {len(found)} tests, least p {found[worst]:.2g} ({worst})"
    return verdict(failed == should_fail, text + ", and it must fail" * should_fail)


def within(name, error, bound, said, should_fail=False):
    text = f"{name}: {said}" + ", and it must fail" * should_fail
    return verdict((error <= bound) != should_fail, text)
