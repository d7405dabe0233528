"""The digest table holds on this CPU, covers everything, and `fillox check` can fail."""

import ast
import inspect
import pkgutil
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import pytest
from click.testing import CliRunner

import fillox as fx
from fillox._check import cases as cases_module
from fillox._check import run
from fillox._check.cases import SEED, cases, fills
from fillox._check.generators import generator_cases
from fillox._check.samplers import sampler_cases
from fillox._check.table import pinned
from fillox._cli import check as command
from fillox._cli.main import main
from fillox.engine import dispatch, elementwise, structured
from fillox.engine.core.dtypes import COMPONENTS, DTYPES
from fillox.engine.core.stream import PLAIN, ROUNDS
from fillox.engine.generators import spec_of
from fillox.engine.ir import spec
from fillox.engine.tensor import resolve
from tests.reference import generator, sums
from tests.support.cases import FLOAT8S

CASES, PINNED = list(fills()), pinned()
SUMS = [case for case in CASES if case.scale is not None]
GENERATORS = list(generator_cases(SEED))
NOT_RULES = {
    "add",
    "default_rng",
    "Axes",
    "Distribution",
    "Local",
    "Rule",
    "Stream",
    "compat",
    "fans",
    "fill",
    "fill_many",
    "gain",
    "random_seed",
    "sample",
}


@pytest.mark.parametrize(
    "group", sorted({(x.label, x.rounds) for x in CASES}), ids=lambda x: "{}-{}_rounds".format(*x)
)
def test_cpu_gives_the_pinned_digests(group):
    found = {x.name: x.digest() for x in CASES if (x.label, x.rounds) == group}
    assert found == {name: PINNED[name] for name in found}


@pytest.mark.parametrize("case", GENERATORS, ids=lambda case: case.name)
def test_generators_and_the_second_implementation_give_the_pinned_digests(case):
    assert case.digest() == PINNED[case.name] == case.digest(generator.Generator)


@pytest.mark.parametrize("case", SUMS, ids=lambda case: case.name)
def test_the_second_implementation_gives_the_pinned_sums(case):
    assert case.digest(sums.add) == PINNED[case.name]


def test_table_has_one_line_for_each_case():
    assert sorted(PINNED) == sorted(case.name for case in cases())


def test_every_method_that_runs_on_a_rule_has_a_case():
    called = set()

    class Watched(type(fx.default_rng(0))):
        def __getattribute__(self, name):
            called.add(name)
            return super().__getattribute__(name)

    for case in GENERATORS:
        case.digest(lambda seed: Watched(fx.default_rng(seed).bit_generator))
    own = {name for name in vars(Watched.__base__) if name[0] != "_"}
    assert own - called == {"multivariate_normal"}


def test_every_exported_rule_has_a_case():
    nodes = ast.walk(ast.parse(inspect.getsource(cases_module)))
    named = {ast.unparse(node) for node in nodes if isinstance(node, ast.Attribute)}
    resolved = {f"fx.{type(case.rule.resolve(case.parts[0][0])).__name__}" for case in CASES}
    exported = {f"fx.{name}" for name in fx.__all__ if name not in NOT_RULES}
    ports = {
        f"{port}.{name}" for port in fx.compat.__all__ for name in vars(fx.compat)[port].__all__
    }
    assert (exported | ports) - named - resolved == {"paddle.seed"}


def test_every_transform_has_a_case(monkeypatch):
    transforms = {
        function
        for package in (elementwise, structured)
        for module in pkgutil.iter_modules(package.__path__, f"{package.__name__}.")
        for function in vars(import_module(module.name)).values()
        if inspect.isfunction(function)
        and function.__module__ == module.name
        and next(iter(inspect.signature(function).parameters), "") == "block"
    }
    formulas, called = set(), set()
    monkeypatch.setattr(dispatch, "spec_of", lambda *key: formulas.add(key[0]) or spec_of(*key))
    for case in CASES:
        if case.rounds == 10:
            case.digest()
    # A listing left by an earlier test would keep its transform from being called.
    spec._listing.cache_clear()
    sys.setprofile(lambda frame, *_: called.add(frame.f_code))
    try:
        for formula in {formula.transform: formula for formula in formulas}.values():
            spec_of(formula, PLAIN).name()
    finally:
        sys.setprofile(None)
    # This one serves only array parameters, whose bytes other tests hold to the scalars'.
    assert {x.__name__ for x in transforms if x.__code__ not in called} == {"kept"}


def test_every_rule_of_release_1_has_a_case_in_every_dtype_that_it_takes_and_each_round_count():
    def takes(case, dtype):
        try:
            return resolve(case.rule, case.parts[0][0], dtype)
        except (TypeError, ValueError):
            return None

    philox = [case for case in CASES if case.generator == "philox" and case.scale is None]
    present = {(type(case.rule), case.dtype, case.rounds) for case in philox}
    later = {label for label, *_ in sampler_cases(())} - {"bits"}
    samples = {type(case.rule): case for case in philox if case.label not in later}
    possible = {
        (kind, dtype, rounds)
        for kind, case in samples.items()
        for dtype in DTYPES.values()
        for rounds in ROUNDS
        if dtype not in (*FLOAT8S, *COMPONENTS) and takes(case, dtype)
    }
    assert possible - present == set()


@pytest.mark.parametrize("dtype", [*FLOAT8S, *COMPONENTS], ids=str)
def test_dtypes_that_only_store_otherwise_have_cases_for_each_way_of_storing(dtype):
    found = {type(case.rule.resolve(case.parts[0][0])) for case in CASES if case.dtype == dtype}
    wanted = {fx.Constant, fx.Uniform, fx.Normal, fx.TruncatedNormal}
    if dtype in FLOAT8S:
        wanted |= {fx.Bernoulli, *structured.base.Structured.__subclasses__()}
    assert found >= wanted


def test_digest_notices_one_bit_and_an_element_left_out():
    def flipping(out, rule, **arguments):
        fx.fill(out, rule, **arguments).reshape(-1).view("u1")[-1] ^= 1

    def skipping(out, rule, **arguments):
        out.flat[1:] = fx.fill(out.copy(), rule, **arguments).flat[1:]

    assert len({CASES[0].digest(fill) for fill in (fx.fill, flipping, skipping)}) == 3


def test_a_generators_digest_notices_a_position_that_is_one_too_far():
    def advanced(seed):
        (rng := fx.default_rng(seed)).geometric(0.5)
        return rng

    assert GENERATORS[0].digest(advanced) != GENERATORS[0].digest()


@pytest.fixture
def few(monkeypatch):
    chosen = [case for case in cases() if case.name in ("default_rng_spawn-10", "bits-uint32-10")]
    monkeypatch.setattr(command, "cases", lambda: chosen)


@pytest.mark.usefixtures("few")
def test_command_prints_versions_and_hardware_and_succeeds():
    result = CliRunner().invoke(main, ["check"])
    assert result.exit_code == 0
    assert f"fillox {fx.__version__}, numpy " in result.stdout
    assert "\nCPU: " in result.stdout
    assert result.stdout.endswith("All 2 cases on cpu give their pinned digests.\n")


@pytest.mark.usefixtures("few")
def test_command_names_a_difference_and_fails(monkeypatch):
    monkeypatch.setattr(run, "pinned", lambda: PINNED | {"bits-uint32-10": "0" * 16})
    result = CliRunner().invoke(main, ["check"])
    assert result.exit_code == 1
    assert f"DIFFERENT bits-uint32-10: {PINNED['bits-uint32-10']}, but 0000" in result.stdout
    assert "1 of 2 cases on cpu differ" in result.stdout


def python(*arguments):
    command, root = [sys.executable, *arguments], Path(__file__).parents[2]
    return subprocess.run(command, cwd=root, capture_output=True, text=True)


def test_command_never_falls_back_to_the_cpu(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    done = python("-m", "fillox", "check", "--device", "cuda")
    assert (done.returncode, done.stdout) == (2, "")
    assert done.stderr.startswith("Error: Filling a CUDA array needs")


def test_module_runs_without_click_or_rich():
    code = """
import runpy, sys
sys.modules.update(click=None, rich=None)
from fillox._check import cases
cases.cases = lambda first=next(cases.cases()): [first]
runpy.run_module("fillox._check")
"""
    done = python("-c", code)
    assert done.returncode == 0, done.stderr
    assert "All 1 cases on cpu" in done.stdout
