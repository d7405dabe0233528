"""A program written against a release keeps working. surface.txt is that of the last release."""

from pathlib import Path

import pytest

from tests.released.surface import breaks, describe


def test_nothing_that_was_released_is_gone_or_changed():
    released = Path(__file__).with_name("surface.txt").read_text(encoding="utf-8").splitlines()
    assert "fillox.Normal(mean=0.0, std=1.0)" in released
    assert breaks(released, describe()) == []


OLD = "f(a, b=1, *, c)"
HELP, OPTION = "$ fillox go --help is a flag", "$ fillox go --to takes a value"


@pytest.mark.parametrize(
    "new",
    ["f(a, b=1, d=2, *, c, e=3)", "f(a=0, b=1, *, c=0)", "f(a, b=1, c=0)"],
)
def test_adding_and_loosening_pass(new):
    added = ["g(x)", "$ fillox new #1 is required", "$ fillox go --more is a flag"]
    assert breaks([OLD, HELP, OPTION], [new, HELP, OPTION, *added]) == []


@pytest.mark.parametrize(
    "new",
    [
        "f",
        "g(a, b=1, *, c)",
        "f(z, b=1, *, c)",
        "f(a, b=2, *, c)",
        "f(a, b, *, c)",
        "f(a, b=1)",
        "f(a, *, b=1, c)",
        "f(a, /, b=1, *, c)",
        "f(a, d=0, b=1, *, c)",
        "f(a, b=1, *, c, d)",
    ],
)
def test_removing_or_changing_a_function_fails(new):
    assert breaks([OLD], [new])


@pytest.mark.parametrize(
    "new",
    [
        [],
        [HELP],
        [HELP, "$ fillox go --to is a flag"],
        [HELP, OPTION, "$ fillox go --to is required"],
    ],
)
def test_removing_or_changing_an_option_fails(new):
    assert breaks([HELP, OPTION], new)
