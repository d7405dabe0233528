"""A second implementation of stream format 1, written from docs/stream.md.

It shares nothing with the engine but the tables of coefficients, to which that page points.
"""

from tests.reference.rules import sample, transform

__all__ = ["sample", "transform"]
