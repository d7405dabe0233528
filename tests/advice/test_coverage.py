"""No message advises a way out unless a test follows it."""

import ast
import re

from tests.support.processes import ROOT

ADVISES = re.compile(r"\. [A-Z]|^ ?(Call|Did|For|Pass|Reshape|Try|Use) .*[.?]$|pip install|Clone")
"""A second sentence, or a remedy that is put into another message."""

NOT_ADVICE = [
    "They are values, not sigmas",
    "It is how many weights",
    "Only floating tensors can",
    ". It takes {}",
    "CUDA_VISIBLE_DEVICES picks",
    "It never changes a value",
    "No line may ever change",
]
NOT_OURS_TO_FOLLOW = [
    "Upgrade fillox",
    # The other tests run on those releases, by `make test-torch` and `make test-numba`.
    "Use Numba 0.63 to",
    "Use torch 2.6 to",
    # With the stand-in for it, device_scenarios.py fills.
    "Install the driver",
]


def texts(node):
    """The strings in some code, with {} for each field. Docstrings are left out."""
    match node:
        case ast.Expr(value=ast.Constant()):
            pass
        case ast.Constant(value=str(text)):
            yield text
        case ast.JoinedStr(values=pieces):
            yield "".join(x.value if isinstance(x, ast.Constant) else "{}" for x in pieces)
        case _:
            for child in ast.iter_child_nodes(node):
                yield from texts(child)


def trees(*folders):
    paths = {path.resolve() for folder in folders for path in (ROOT / folder).rglob("*.py")}
    return [ast.parse(path.read_bytes()) for path in paths]


def followed(tree):
    for node in ast.walk(tree):
        match node:
            case ast.Call(ast.Name("advised" | "quoted" | "way_out"), [ast.Constant(words), *_]):
                yield words


def test_each_piece_of_advice_is_followed_by_a_test():
    found = {text for tree in trees("engine", "schemes", "fillox") for text in texts(tree)}
    advice = set(filter(ADVISES.search, found))
    marks = [*NOT_ADVICE, *NOT_OURS_TO_FOLLOW, *(x for t in trees("tests") for x in followed(t))]
    meant = {words: [text for text in advice if words in text] for words in marks}
    assert {words: texts for words, texts in meant.items() if len(texts) != 1} == {}
    assert advice - {text for [text] in meant.values()} == set()
