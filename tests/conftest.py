"""Settings for every test. A GPU host may have no more than numba, ml_dtypes and pytest."""

from importlib.util import find_spec

if find_spec("hypothesis"):
    from hypothesis import HealthCheck, settings

    # No deadline, because any example may be the one that compiles a kernel.
    settings.register_profile(
        "fillox",
        derandomize=True,
        database=None,
        deadline=None,
        suppress_health_check=[HealthCheck.too_slow],
    )
    settings.load_profile("fillox")
