"""Marks the tests that follow an error's advice. tests/advice/test_coverage.py counts them.

Each helper takes a literal piece of the message, which no other advising message may have.
{} stands for a part that varies.
"""

import re

import pytest


def _pattern(words):
    return ".*".join(map(re.escape, words.split("{}")))


def quoted(words, output):
    """`advised`, for what a command printed."""
    return re.search(_pattern(words), output)


def advised(words):
    """The block is refused with these words. The test then goes on to do as they say."""
    return pytest.raises(Exception, match=_pattern(words))


def way_out(words, refused, *followed):
    """A row for `follow`: a call that is refused, then one for each thing that is advised."""
    return pytest.param(words, refused, followed, id=words)


def follow(*rows):
    """The test of those rows."""

    @pytest.mark.parametrize(("words", "refused", "followed"), rows)
    def test(words, refused, followed):
        with advised(words):
            refused()
        assert followed
        for call in followed:
            call()

    return test
