"""A second implementation of stream format 1, written from its pages in docs/.

Those are stream.md and, for `samplers`, stream-samplers.md. It shares nothing with the engine but
the tables of coefficients, to which they point.
"""

from tests.reference.rules import sample, transform

__all__ = ["sample", "transform"]
