"""Every export describes each of its parameters, and has an example that runs."""

import doctest
import inspect
import re

import numpy as np
import pytest

import fillox as fx
from tests.support.exports import NEEDS, PLAIN, exports, parameters


def sections(export):
    """Of its own docstring. `inspect.getdoc` would give a class that has none its base's."""
    text = inspect.cleandoc(export.__doc__ or "")
    summary, *rest = re.split(r"^(\w[\w ]*)\n-{3,}\n", text, flags=re.MULTILINE)
    return {"summary": summary, **dict(zip(rest[::2], rest[1::2], strict=True))}


def faults(export):
    found = sections(export)
    # A dataclass that has no docstring is given its signature for one.
    if not found["summary"] or found["summary"].startswith(f"{export.__name__}("):
        yield "has no docstring"
    entries = re.findall(r"^(\S.*?)(?: : .*)?\n(?= +\S)", found.get("Parameters", ""), re.MULTILINE)
    described, taken = [name for entry in entries for name in entry.split(", ")], parameters(export)
    yield from (f"does not describe {name}" for name in taken if name not in described)
    yield from (f"has no parameter {name}" for name in described if name not in taken)
    if not any(x.want for x in doctest.DocTestParser().get_examples(found.get("Examples", ""))):
        yield "has no example that shows a result"


def failures(export):
    """doctest's report. Its finder is not used, since it goes by `__module__`, which is changed."""
    names, report = {"fx": fx, "np": np}, []
    test = doctest.DocTestParser().get_doctest(export.__doc__, names, export.__qualname__, None, 0)
    runner = doctest.DocTestRunner(verbose=False, optionflags=doctest.ELLIPSIS)
    assert runner.run(test, out=report.append).attempted == export.__doc__.count(">>> ") > 0
    return "".join(report)


@pytest.mark.parametrize("module", [*PLAIN, *NEEDS])
def test_each_export_describes_its_parameters_and_has_an_example(module):
    assert (found := exports(module))
    assert [f"{name} {fault}" for name, export in found.items() for fault in faults(export)] == []


# Many classes inherit one `resolve`.
DISTINCT = dict.fromkeys(export for module in PLAIN for export in exports(module).values())


@pytest.mark.parametrize("export", DISTINCT, ids=lambda x: f"{x.__module__}.{x.__qualname__}")
def test_an_exports_examples_run(export):
    assert not (report := failures(export)), report


@pytest.mark.parametrize("module", NEEDS)
def test_the_examples_that_need_another_library_run(module):
    # A deprecated alias has the docstring of the function that it calls.
    distinct = {export.__doc__: export for export in exports(module).values()}
    assert not (report := "".join(map(failures, distinct.values()))), report


def test_methods_are_held_to_it_too():
    assert {fx.Stream.child, fx.Normal.resolve, fx.orthogonal.resolve} < DISTINCT.keys()


def spoilt(old, new):
    def gain(nonlinearity, slope=None): ...

    assert old in fx.gain.__doc__
    gain.__doc__ = fx.gain.__doc__.replace(old, new)
    return gain


@pytest.mark.parametrize(
    ("old", "new", "fault"),
    [
        (fx.gain.__doc__, "", "has no docstring"),
        ("slope : float", "a : float", "does not describe slope"),
        ("slope : float", "slope, a : float", "has no parameter a"),
        ("Examples", "Notes", "has no example that shows a result"),
    ],
    ids=["empty", "missing", "extra", "no example"],
)
def test_a_faulty_docstring_is_caught(old, new, fault):
    assert fault in faults(spoilt(old, new))


def test_a_wrong_example_is_caught():
    assert "Failed example" in failures(spoilt("0.75", "0.76"))
