"""Each release's pickles load in every later one, and new ones name only what is public."""

import copy
import pickle
import pickletools
from importlib import import_module

import pytest

import fillox as fx
from tests.released.pickles import FOLDER, examples, resumed, rules, simulation, values
from tests.support.processes import run_python

RELEASES = ["1.0.0", "1.1.0"]


def assert_whole(kept):
    assert values(kept) == kept["values"]
    assert {*kept["rules"]} <= {*rules()}
    assert [eval(repr(rule), vars(fx)) for rule in kept["rules"]] == kept["rules"]


@pytest.mark.parametrize("release", RELEASES)
def test_a_released_pickle_gives_the_same_rules_and_bytes(release):
    kept = pickle.loads((FOLDER / f"{release}.pickle").read_bytes())
    assert_whole(kept)
    assert all(export is getattr(fx, name) for name, export in kept["exports"].items())


@pytest.mark.parametrize("release", RELEASES[1:])
def test_a_released_simulation_goes_on_as_it_would_have(release):
    kept = pickle.loads((FOLDER / f"{release}.pickle").read_bytes())["simulation"]
    assert resumed(kept) == kept["values"] == simulation()["values"]


@pytest.mark.parametrize(
    ("release", "imports"), [("1.0.0", "fillox, torch"), *((x, "torch, fillox") for x in RELEASES)]
)
def test_a_released_torch_file_loads_with_or_without_weights_only(release, imports):
    script = f"""
        import {imports}
        from tests.released.pickles import rules
        from tests.released.test_pickles import assert_whole

        path = {str(FOLDER / f"{release}.pt")!r}
        assert_whole(torch.load(path, weights_only=False))
        with torch.serialization.safe_globals([fillox.Stream, fillox.Axes, *map(type, rules())]):
            assert_whole(kept := torch.load(path))
        print(kept["weight"].tolist())
    """
    assert run_python(script) == "[0, 1, 2]"


def test_loading_an_old_pickle_is_all_that_a_program_need_do():
    script = f"""
        import pickle
        print(pickle.load(open({str(FOLDER / "1.0.0.pickle")!r}, "rb"))["rules"][0])
    """
    assert run_python(script) == "Bernoulli(p=0.3)"


def test_new_pickles_name_only_public_paths():
    kept = examples() | {"exports": [getattr(fx, name) for name in fx.__all__ if name != "compat"]}
    data = pickle.dumps(kept | {"simulation": simulation()}, protocol=2, fix_imports=False)
    named = {text for code, text, _ in pickletools.genops(data) if code.name == "GLOBAL"}
    named = {text for text in named if text.startswith("fillox")}
    assert {"fillox Normal", "fillox Stream", "fillox.schemes.compat.caffe msra"} <= named
    for module, name in map(str.split, named):
        assert module == "fillox" or module.startswith("fillox.schemes.compat.")
        assert name in import_module(module).__all__
    assert_whole(pickle.loads(data))
    assert_whole(copy.deepcopy(kept))


def test_the_examples_have_every_public_class():
    modules = [fx, *(getattr(fx.compat, name) for name in fx.compat.__all__)]
    exports = [getattr(module, name) for module in modules for name in module.__all__]
    classes = {x for x in exports if isinstance(x, type)}
    assert classes - set(map(type, rules())) == {
        fx.Axes,
        fx.Distribution,
        fx.Local,
        fx.Rule,
        fx.Stream,
    }


@pytest.mark.parametrize(("version", "is_told"), [("2.5.1", False), ("2.6.0a0+git1", True)])
def test_a_torch_that_takes_no_names_is_given_none(version, is_told):
    script = f"""
        import torch
        torch.__version__ = type(torch.__version__)({version!r})
        import fillox
        print("fillox" in str(torch.serialization.get_safe_globals()))
    """
    assert run_python(script) == str(is_told)
