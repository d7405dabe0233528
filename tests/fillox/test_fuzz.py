"""Whatever the parsers and readers get, they give a result or a clear error, with bounded effort.

FILLOX_FUZZ_EXAMPLES sets how many inputs each test tries.
"""

import inspect
import io
import json
import os
import sys
import tracemalloc
from contextlib import contextmanager
from pathlib import Path

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from fillox._files.header import read_header
from fillox._files.recipe import KEY, read_recipe
from fillox._files.spec import read_spec
from fillox._parse.rules import parse_rule, vocabulary
from fillox._parse.values import parse_dtype, parse_seed, parse_shape, parse_size
from fillox.engine.tensor import resolve

EXAMPLES = int(os.environ.get("FILLOX_FUZZ_EXAMPLES", 150))
fuzz = settings(max_examples=EXAMPLES)

FIXTURES = Path(__file__).parent / "files"
SPEC = (FIXTURES / "model.toml").read_bytes()
FILE = (FIXTURES / "version_1" / "model-00002-of-00002.safetensors").read_bytes()
HEADER_END = 8 + int.from_bytes(FILE[:8], "little")
PYTHONS_OWN = ("unsupported operand", "not supported between", "unhashable", "object is not")
PYTHONS_OWN += ("to unpack", "invalid literal", "Exceeds the limit", "has no len", "codec can't")


@contextmanager
def clear_and_bounded():
    """Effort is counted in calls, not seconds, so a busy machine cannot fail the test."""
    calls = 0

    def count(*_):
        nonlocal calls
        calls += 1

    tracer, message = sys.gettrace(), "no error"
    tracemalloc.start()
    sys.settrace(count)
    try:
        yield
    except (ValueError, TypeError) as error:
        message = str(error)
    finally:
        sys.settrace(tracer)
        _, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()
    assert 0 < len(message) < 3000
    assert not [phrase for phrase in PYTHONS_OWN if phrase in message], message
    assert calls < 500_000
    assert peak < 16 << 20


def joined(*tokens):
    return st.lists(st.sampled_from(tokens), max_size=12).map("".join) | st.text(max_size=30)


@st.composite
def mutated(draw, data, end):
    data = bytearray(data)
    tokens = st.sampled_from([b"", b"-", b"9" * 30, b"[", b"{", b'"', b"\\", b".", b"\n", b"e9"])
    for _ in range(draw(st.integers(1, 3))):
        start, new = draw(st.integers(0, end)), draw(tokens | st.binary(max_size=3))
        data[start : start + draw(st.sampled_from([len(new), 0, 1, 20]))] = new
    return bytes(data)


ARGUMENTS = st.sampled_from(
    [
        *("0", "1", "2", "-1", "0.5", "-0.0", "inf", "-inf", "1e308", "5e-324", "9" * 400, "1j"),
        *("True", "None", "''", "'\\ud800'", "b''", "fan_in", "normal", "in_out", "leaky_relu"),
        *("()", "(0,)", "(1, 2)", "(0, 0)", "((),)", "[-9]", "Axes(0, 1)", "Normal()", "float('')"),
    ]
)


@st.composite
def calls(draw):
    name = draw(st.sampled_from(sorted(vocabulary())))
    parameters = inspect.signature(vocabulary()[name]).parameters.values()
    chosen = [p.name for p in parameters if p.default is p.empty or draw(st.booleans())]
    return f"{name}({', '.join(f'{key}={draw(ARGUMENTS)}' for key in chosen)})"


JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner, max_size=2)
    ),
    max_leaves=4,
)


def damage(data, document):
    """Replace or remove one value, at any depth."""
    key = data.draw(
        st.sampled_from(list(document if type(document) is dict else range(len(document))))
    )
    if document[key] and type(document[key]) in (dict, list) and data.draw(st.integers(0, 3)):
        damage(data, document[key])
    elif data.draw(st.integers(0, 4)):
        document[key] = data.draw(JSON)
    else:
        del document[key]


@settings(fuzz, max_examples=3 * EXAMPLES)
@given(calls() | joined("Normal", "caffe", "std", *"().,=-*[]'1 \n\0", "lambda:", "f'{", "**"))
@example("Constant(9**9**9**9)")
@example("-" * 1000)
@example("a" + ".a" * 499)
@example("Normal" + "()" * 490)
@example("Constant(0x" + "f" * 980 + ")")
def test_rule_parser(text):
    with clear_and_bounded():
        rule = parse_rule(text)
        assert parse_rule(repr(rule)) == rule
        resolve(rule, (4, 4))


@fuzz
@given(joined(*"0129,xe.()[]_-+ \N{ARABIC-INDIC DIGIT THREE}\N{SUPERSCRIPT TWO}", "GiB", "e99"))
@example("1e99999999999")
@example("9" * 1000)
@example("9" * 100_000)
@example("1_" * 499 + "!")
def test_shape_and_other_value_parsers(text):
    for parse in parse_shape, parse_size, parse_seed, parse_dtype:
        with clear_and_bounded():
            parse(text)


@pytest.fixture(scope="module")
def spec_path(tmp_path_factory):
    return tmp_path_factory.mktemp("fuzz") / "model.toml"


@fuzz
@given(data=mutated(SPEC, len(SPEC)) | st.binary(max_size=30))
@example(data=b"a." * 200_000 + b"a=1")
@example(data=b"a=" + b"[{a=[\n" * 10_000)
@example(data=b"seed=0x" + b"f" * 100_000 + b"\n[tensors]")
@example(data=b"rounds=0x" + b"f" * 100_000 + b"\n[tensors]")
@example(data=b"tensors=0x" + b"f" * 100_000)
def test_spec_reader(spec_path, data):
    spec_path.write_bytes(data)
    with clear_and_bounded():
        read_spec(spec_path)


@fuzz
@given(mutated(FILE, HEADER_END) | st.binary(max_size=30))
@example(b"\xff" * 100)
@example((100_000).to_bytes(8, "little") + b"[" * 100_000)
def test_header_reader_on_damaged_bytes(data):
    with clear_and_bounded():
        read_recipe(read_header(io.BytesIO(data)))


@settings(fuzz, max_examples=2 * EXAMPLES)
@given(st.data())
def test_header_reader_on_sound_json_with_wrong_values(data):
    header = json.loads(FILE[8:HEADER_END])
    if data.draw(st.booleans()):
        damage(data, recipe := json.loads(header["__metadata__"][KEY]))
        header["__metadata__"][KEY] = json.dumps(recipe)
    else:
        damage(data, header)
    text = json.dumps(header).encode()
    with clear_and_bounded():
        read_recipe(
            read_header(io.BytesIO(len(text).to_bytes(8, "little") + text + FILE[HEADER_END:]))
        )
