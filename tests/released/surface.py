"""Describes the public API, a line for each thing. At each release, once the test passes:

KERAS_BACKEND=jax python -m tests.released.surface > tests/released/surface.txt
"""

import ast
import dataclasses
import importlib
import inspect
import tomllib
from pathlib import Path

import click

import fillox
from fillox._cli.main import main

SUBMODULES = "torch", "torch.init", "dask", "jax", "keras", "numba", "schemes.compat"


def _is_ours(thing):
    return getattr(thing, "__module__", "").startswith("fillox")


def _call(name, function):
    signature = inspect.signature(function)
    bare = [x.replace(annotation=x.empty) for x in signature.parameters.values()]
    return f"{name}{inspect.Signature([x for x in bare if x.name != 'self'])}"


def _members(name, kind):
    fields = [x.name for x in dataclasses.fields(kind)] if dataclasses.is_dataclass(kind) else []
    for base in kind.__mro__[1:]:
        if getattr(fillox, base.__name__, None) is base or issubclass(base, Exception):
            yield f"{name} is a {base.__name__}"
    if not issubclass(kind, Exception):
        for key in sorted(x for x in {*dir(kind), *fields} if not x.startswith("_")):
            member = getattr(kind, key, None)
            if not inspect.isroutine(member):
                yield f"{name}.{key}"
            elif _is_ours(member):
                yield _call(f"{name}.{key}", member)


def _names(module):
    for key in module.__all__:
        name, thing = f"{module.__name__}.{key}", getattr(module, key)
        # Users make no Plan, Rule or error of their own, and torch's functions are torch's.
        is_called = key not in ("Plan", "Rule", "Distribution", "RecordingError")
        yield _call(name, thing) if callable(thing) and _is_ours(thing) and is_called else name
        if inspect.isclass(thing):
            yield from _members(name, thing)


def _options(name, command):
    context = click.Context(command, **main.context_settings)
    places = [x for x in command.params if isinstance(x, click.Argument)]
    for parameter in command.get_params(context):
        about = parameter.to_info_dict()
        spellings = [f"#{places.index(parameter) + 1}"] if parameter in places else about["opts"]
        for spelling in sorted(spellings):
            start = f"$ {name} {spelling}"
            yield f"{start} is a flag" if about.get("is_flag") else f"{start} takes a value"
            yield from (f"{start} takes {x}" for x in about["type"].get("choices", ()))
            if about["required"]:
                yield f"{start} is required"
            elif about["default"] not in (None, False):
                yield f"{start} defaults to {about['default']!r}"


def describe():
    modules = [fillox, *(importlib.import_module(f"fillox.{x}") for x in SUBMODULES)]
    modules += [getattr(fillox.compat, x) for x in fillox.compat.__all__]
    lines = [line for module in modules for line in _names(module)]
    lines.append(_call("fillox.jax.initializer.init", fillox.jax.initializer(fillox.Normal())))
    lines.append(_call("fillox.keras.Initializer.__call__", fillox.keras.Initializer.__call__))
    lines += _options("fillox", main)
    for name, command in main.commands.items():
        lines += _options(f"fillox {name}", command)
    text = Path(fillox.__file__).parents[1].joinpath("pyproject.toml").read_text(encoding="utf-8")
    project = tomllib.loads(text)["project"]
    lines += [f"extra {x}" for x in project["optional-dependencies"]]
    return lines + [f"script {x}" for x in project["scripts"]]


def _facts(line):
    """All that a program can rely on, given that line, and what it is required to pass."""
    name, bracket, rest = line.partition("(")
    if not bracket:
        yield line
        return
    given = ast.parse(f"def f({rest}: pass").body[0].args
    placed = given.posonlyargs + given.args
    yield from (name, f"{name} can be called")
    yield from (f"{name} takes {x.arg} at {i}" for i, x in enumerate(placed))
    yield from (f"{name} takes {x.arg}=" for x in given.args + given.kwonlyargs)
    yield from (f"{name} takes {x}" for x in ("vararg", "kwarg") if getattr(given, x))
    defaults = [None] * (len(placed) - len(given.defaults)) + given.defaults + given.kw_defaults
    for x, default in zip(placed + given.kwonlyargs, defaults, strict=True):
        yield f"{name} {x.arg} " + (f"defaults to {ast.unparse(default)}" if default else _REQUIRED)


_REQUIRED = "is required"


def breaks(released, current):
    """What a program that was written against `released` could trip on."""
    old, new = ({fact for line in lines for fact in _facts(line)} for lines in (released, current))
    owners = {fact.rsplit(" ", 3)[0] for fact in old if fact.endswith(" can be called")}
    owners |= {fact.rsplit(" ", 4)[0] for fact in old if fact.endswith(" --help is a flag")}
    gone = [f"no longer: {x}" for x in old - new if not x.endswith(_REQUIRED)]
    demands = [x for x in new - old if x.endswith(_REQUIRED) and x.rsplit(" ", 3)[0] in owners]
    return sorted(gone + [f"now: {x}" for x in demands])


if __name__ == "__main__":
    print(*describe(), sep="\n")
