import inspect
import math

import pytest

import fillox as fx
from fillox._parse.rules import parse_rule, vocabulary
from fillox.schemes.compat import bigdl, caffe, jittor

# A valid value for each argument that some rule requires.
REQUIRED = {"low": -1, "high": 3, "p": 0.25, "keep": 0.5, "sparsity": 0.1, "value": -0.0}
REQUIRED |= {"fan_in": 3, "fan_out": 5, "a": 0.2, "mean": 1, "stdv": 2}
REQUIRED |= {"scale": 2, "mode": "fan_avg", "distribution": "truncated_normal"}
REQUIRED |= {"b": 2, "n": 3, "df": 4, "shape": 0.5, "weights": [1, 0], "alpha": [1, 2, 3, 4]}
NOT_RULES = {"Axes", "fans", "gain"}


@pytest.mark.parametrize("name", sorted(vocabulary().keys() - NOT_RULES))
def test_every_rule_parses_by_name_in_any_case_and_from_its_repr(name):
    maker = vocabulary()[name]
    parameters = inspect.signature(maker).parameters.values()
    arguments = {p.name: REQUIRED[p.name] for p in parameters if p.default is p.empty}
    rule, call = maker(**arguments), ", ".join(f"{k}={v!r}" for k, v in arguments.items())
    assert parse_rule(f"{name}({call})") == rule
    assert parse_rule(repr(rule)) == rule
    shape = (4, 4, 3, 3) if name.endswith(("bilinear", "dirac", "_orthogonal")) else (4, 4)
    shape = (4, 1, 3) if name == "stft" else shape
    assert parse_rule(repr(rule.resolve(shape))) == rule.resolve(shape)
    assert parse_rule(f"{name.upper()}({call})").resolve(shape) == rule.resolve(shape)


def test_every_exported_distribution_is_known():
    exported = [getattr(fx, name) for name in fx.__all__]
    classes = {x for x in exported if isinstance(x, type) and hasattr(x, "resolve")}
    assert classes - set(vocabulary().values()) == {fx.Distribution, fx.Rule}


@pytest.mark.parametrize(
    "infinity", ["inf", "+Inf", "float('inf')", 'float("Infinity")', "math.inf", "np.inf", "1e999"]
)
def test_infinite_bounds(infinity):
    rule = parse_rule(f"TruncatedNormal(low=-{infinity}, high={infinity})")
    assert rule == fx.TruncatedNormal(low=-math.inf, high=math.inf) == parse_rule(repr(rule))


@pytest.mark.parametrize(
    ("text", "rule"),
    [
        (" normal ", fx.Normal()),
        ("fx.Normal(\N{MINUS SIGN}1, STD=2e-2)", fx.Normal(-1, 0.02)),
        ("log_normal()", fx.LogNormal()),
        ("Integers(-9223372036854775807, 0x10)", fx.Integers(1 - 2**63, 16)),
        ("kaiming_normal(tanh, mode=fan_out)", fx.kaiming_normal("tanh", mode="fan_out")),
        ("lecun_normal(fans=[3, 4])", fx.lecun_normal(fans=(3, 4))),
        ("lecun_normal(layout=Axes((0, 1), -1))", fx.lecun_normal(layout=fx.Axes((0, 1), -1))),
        ("xavier_normal(gain('tanh'))", fx.xavier_normal(5 / 3)),
        ("Orthogonal(layout='in_out')", fx.orthogonal(layout="in_out")),
        ("caffe.xavier()", caffe.xavier()),
        ("fillox.schemes.compat.bigdl.msra(false)", bigdl.msra(False)),
        ("compat.jittor.xavier_uniform(legacy=True)", jittor.xavier_uniform(legacy=True)),
    ],
)
def test_rules_as_people_type_them(text, rule):
    assert parse_rule(text) == rule


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "cannot read the rule"),
        ("Normal(std=1", "cannot read the rule"),
        ("kaiming_normol()", "Did you mean kaiming_normal"),
        ("he_normal", "Use kaiming_normal"),
        ("trunc_normal_(std=1)", "Use TruncatedNormal"),
        ("caffe.zavier()", "Did you mean caffe.xavier"),
        ("zzz", "Use one of .*Normal"),
        ("Normal(sigma=1)", "'sigma'. It takes mean, std"),
        ("Normal(std=1, STD=2)", "twice"),
        ("Normal(std=1/8)", "Nothing is evaluated"),
        ("Normal(std=float('nan'))", "std must be finite"),
        ("Bernoulli", "missing a required argument: 'p'"),
        ("gain('relu')", "is not a rule"),
        ("Constant(paddle.seed(0))", "unknown rule"),
        ("Constant(random_seed())", "unknown rule"),
        pytest.param("Constant" + "(" * 400 + ")" * 400, "cannot read", id="deep"),
        pytest.param(" " * 1001, "at most 1000 characters", id="long"),
    ],
)
def test_a_bad_rule_names_its_fault(text, cause):
    with pytest.raises((ValueError, TypeError), match=cause):
        parse_rule(text)


@pytest.mark.parametrize(
    "text",
    [
        "open('ran', 'w')",
        "Normal(std=open('ran', 'w').write(''))",
        "Normal(**{'std': open('ran', 'w').write('')})",
        'Normal(std=f\'{open("ran", "w")}\')',
        "[open('ran', 'w'), Normal()][1]",
        "__import__('pathlib').Path('ran').touch()",
    ],
)
def test_nothing_is_evaluated(tmp_path, monkeypatch, text):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(ValueError, match=r"unknown rule|Nothing is evaluated"):
        parse_rule(text)
    assert not list(tmp_path.iterdir())
