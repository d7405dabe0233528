"""Tells fillox's own rules from users'."""

from collections.abc import Callable


def is_ours(maker: Callable[..., object]) -> bool:
    """Whether a class or function is defined among fillox's distributions or schemes."""
    return maker.__module__.startswith(("fillox.engine.distributions.", "fillox.schemes."))
