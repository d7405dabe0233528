"""Rules from text, such as `Normal(std=0.02)`. Python's grammar reads it, and nothing runs it."""

import ast
import inspect
import math
import re
import warnings
from collections.abc import Callable
from functools import cache, lru_cache
from typing import Any

import fillox
from fillox._parse.messages import unknown
from fillox.engine.core.checks import Immutable, brief, real
from fillox.engine.rules import Rule

MAX_RULE_LENGTH = 1000

_NOT_FOR_TEXT = {"Distribution", "paddle.seed"}
_MODULE_PREFIX = re.compile(r"^((fx|fillox)\.)?(schemes\.)?(compat\.)?", re.IGNORECASE)
_INFINITY = re.compile(r"((math|np|numpy|torch)\.)?inf(inity)?", re.IGNORECASE)
_OTHERS_NAMES = {
    "he": "kaiming_normal() or kaiming_uniform()",
    "glorot": "xavier_normal() or xavier_uniform()",
    "trunc": "TruncatedNormal(low=..., high=...)",
    "zero": "Constant(0)",
    "one": "Constant(1)",
    "eye": "identity()",
}
"""The nearest spelling would suggest another distribution for these."""
_WORDS = {"true": True, "false": False, "none": None}


def _makes_rules(export: Any) -> bool:
    if inspect.isfunction(export):
        return str(inspect.unwrap(export).__globals__["__name__"]).startswith("fillox.schemes.")
    return isinstance(export, type) and issubclass(export, Immutable)


@cache
def vocabulary() -> dict[str, Callable[..., Any]]:
    """All that text can call: the public rules, and helpers of theirs such as `Axes`."""
    found = {name: getattr(fillox, name) for name in fillox.__all__}
    for framework in fillox.compat.__all__:
        module = getattr(fillox.compat, framework)
        found |= {f"{framework}.{name}": getattr(module, name) for name in module.__all__}
    return {
        name: maker
        for name, maker in found.items()
        if _makes_rules(maker) and name not in _NOT_FOR_TEXT
    }


def parse_rule(text: object, **arrays: Any) -> Rule:
    """The rule that `text` spells, given `arrays` for fields that it leaves out.

    The brackets of a call with no arguments are optional.
    """
    if not isinstance(text, str):
        raise TypeError(f'rule must be text such as "Normal(std=0.02)", got {brief(text)}.')
    if len(text) > MAX_RULE_LENGTH:
        raise ValueError(f"rule must have at most {MAX_RULE_LENGTH} characters, got {len(text)}.")
    plain = text.strip().replace("\N{MINUS SIGN}", "-")
    return _parse(plain, **arrays) if arrays else _remembered(plain)


def _parse(text: str, **given: Any) -> Rule:
    try:
        with warnings.catch_warnings(action="ignore"):
            node = ast.parse(text, mode="eval").body
        rule: Rule = _call(node if isinstance(node, ast.Call) else ast.Call(node, [], []), given)
    except (SyntaxError, UnicodeError, RecursionError, MemoryError) as error:
        cause = error.msg if isinstance(error, SyntaxError) else "it is too odd or too deep"
        raise ValueError(
            f'cannot read the rule {brief(text)}: {cause}. Write it as in "Normal(std=0.02)".'
        ) from None
    if not hasattr(rule, "resolve"):
        raise ValueError(f'{brief(text)} is not a rule. Try "Normal(std=0.02)".')
    if arrays := [x for x in getattr(rule, "_arrays", ()) if x not in given]:
        raise ValueError(f"{arrays[0]} in {brief(text)} is an array, which only Python can pass.")
    return rule


_remembered = lru_cache(maxsize=1024)(_parse)


def _call(node: ast.Call, arrays: dict[str, Any]) -> Any:
    names = _look_up(_MODULE_PREFIX.sub("", ast.unparse(node.func)))
    arguments = [_value(argument) for argument in node.args]
    keywords = {(given.arg or "**").lower(): _value(given.value) for given in node.keywords}
    if len(keywords) < len(node.keywords):
        raise ValueError(f"{names[0]} is given an argument twice. Keep one.")
    keywords |= arrays
    faults = []
    for name in names:
        signature = inspect.signature(maker := vocabulary()[name])
        try:
            signature.bind(*arguments, **keywords)
        except TypeError as error:
            takes = ", ".join(signature.parameters) or "no arguments"
            faults.append(f"{name}: {error}. It takes {takes}.")
        else:
            return maker(*arguments, **keywords)
    raise TypeError(faults[0])


def _look_up(typed: str) -> list[str]:
    """What a name may mean, likeliest first. `sparse` and `Sparse` differ only in case."""
    plain = typed.lower().replace("_", "")
    names = [name for name in vocabulary() if name.lower().replace("_", "") == plain]
    if not names:
        for start, ours in _OTHERS_NAMES.items():
            if plain.startswith(start):
                raise ValueError(f"unknown rule {brief(typed)}. Use {ours}.")
        choices = [name for name in vocabulary() if ("." in name) == ("." in typed)]
        raise unknown("rule", typed, choices)
    return sorted(names, key=lambda name: (name != typed, not name.islower()))


def _value(node: ast.expr) -> Any:
    match node:
        case ast.Constant(value=int() | float() | complex() | str() | None as value):
            return value
        case ast.Tuple(elts=items) | ast.List(elts=items):
            return tuple(map(_value, items))
        case ast.UnaryOp(op=ast.USub() | ast.UAdd() as sign, operand=operand):
            if type(number := _value(operand)) in (int, float, complex):
                return -number if isinstance(sign, ast.USub) else number
        case ast.BinOp(left, ast.Add() | ast.Sub() as sign, ast.Constant(complex() as imaginary)):
            if type(number := _value(left)) in (int, float):
                number = real("a complex number", number, infinite=True)
                return number - imaginary if isinstance(sign, ast.Sub) else number + imaginary
        case ast.Name() | ast.Attribute() if _INFINITY.fullmatch(ast.unparse(node)):
            return math.inf
        case ast.Name(id=word):
            # A shell eats the quotes of mode="fan_out".
            return _WORDS.get(word.lower(), word.lower())
        case ast.Call(func=ast.Name(id="float"), args=[ast.Constant(str(word))], keywords=[]):
            return float(word)
        case ast.Call(func=ast.Name(id="complex"), args=[_, _] as pair, keywords=[]):
            return complex(*(real("a complex number", _value(x), infinite=True) for x in pair))
        case ast.Call():
            return _call(node, {})
    raise ValueError(
        f"a rule's arguments must be plain numbers, words or tuples, got {brief(ast.unparse(node))}"
        ". Nothing is evaluated, so write the value itself."
    )
