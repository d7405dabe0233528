"""A fixed set of strings is a `Literal`, which lists just what the code takes."""

import re
from types import UnionType
from typing import Literal, Union, get_args, get_origin

import pytest

import fillox as fx
from tests.support.exports import NEEDS, PLAIN, exports, parameters

FREE_TEXT = {"name", "prefix", "only", "folder", "device", "dtype", "max_shard_size"}
REQUIRED = {
    "distribution": "normal",
    "mode": "fan_in",
    "rule": fx.Normal(),
    "scale": 1,
    "seed": 0,
    "shape": (4, 4),
    "sparsity": 0.5,
}


def alternatives(parameter):
    hint = parameter.annotation
    return get_args(hint) if get_origin(hint) in (Union, UnionType) else (hint,)


def choices(parameter):
    return {x for y in alternatives(parameter) if get_origin(y) is Literal for x in get_args(y)}


@pytest.mark.parametrize("module", [*PLAIN, *NEEDS])
def test_only_free_text_is_a_str(module):
    given = [x for export in exports(module).values() for x in parameters(export).values()]
    assert {x.name for x in given if str in alternatives(x)} <= FREE_TEXT


MODES = [
    pytest.param(export, name, id=f"{path}-{name}")
    for module in PLAIN
    for path, export in exports(module).items()
    for name, parameter in parameters(export).items()
    if choices(parameter)
]


@pytest.mark.parametrize(("export", "name"), MODES)
def test_a_literal_lists_what_is_taken(export, name):
    given = parameters(export)
    others = {k: REQUIRED[k] for k, x in given.items() if x.default is x.empty and k != name}
    for choice in choices(given[name]):
        export(**others, **{name: choice})
    with pytest.raises(ValueError, match=name) as refused:
        export(**others, **{name: "?"})
    assert set(re.findall(r"'(\w+)'", str(refused.value))) == choices(given[name])
