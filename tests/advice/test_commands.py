"""The advice of the command line works."""

from pathlib import Path

import pytest

from fillox._files import header, spec
from tests.fillox.cli.running import run
from tests.support.advice import advised, follow, way_out


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def runs(*arguments):
    def call():
        if (result := run(*arguments)).exit_code:
            raise RuntimeError(result.stderr)

    return call


def fills(*more, out="w.npy", rule="Normal", shape="2,2"):
    return runs("fill", out, "--rule", rule, "--shape", shape, "--seed", 0, "--force", *more)


def saves(*keys, out="out", options=(), top="", encoding="utf-8"):
    def call():
        rows = "".join(f"{key} = {{shape = 2, rule = 'Normal'}}\n" for key in keys)
        Path("model.toml").write_text(f"{top}\n[tensors]\n{rows}", encoding)
        runs("checkpoint", "model.toml", out, "--force", *options)()

    return call


def written(*rules):
    return [fills(rule=rule) for rule in rules]


test_values = follow(
    way_out("Write it as in", *written("Normal(std=", "Normal(std=0.02)")),
    way_out("is not a rule. Try", *written("Axes(0, 1)", "Normal(std=0.02)")),
    way_out("Keep one", *written("Normal(std=1, STD=2)", "Normal(std=1)")),
    way_out("write the value itself", *written("Normal(1 / 4)", "Normal(0.25)")),
    way_out("Did you mean", *written("Unifrom", "Uniform")),
    way_out("unknown rule {}. Use", *written("he_normal", "kaiming_normal()", "kaiming_uniform()")),
    way_out("Use one of", fills("--dtype", "quad"), fills("--dtype", "float64")),
    way_out(
        "Give its width",
        fills("--dtype", "float"),
        fills("--dtype", "float32"),
        fills("--dtype", "float64"),
    ),
    way_out("thousands separators", *(fills(shape=x) for x in ("1,000,000", "1000000", "1e6"))),
)


@pytest.mark.parametrize("theirs", ["he_normal", "glorot", "trunc_normal", "zeros", "ones", "eye"])
def test_each_rule_that_stands_for_another_librarys_can_be_pasted(theirs):
    with advised("unknown rule {}. Use") as caught:
        fills(rule=theirs)()
    for ours in str(caught.value).partition("Use ")[2].strip(".\n").split(" or "):
        fills(rule=ours.replace("low=...", "low=-1").replace("high=...", "high=1"))()


test_files = follow(
    way_out(
        "it would load as raw bytes",
        fills("--dtype", "bfloat16"),
        fills("--dtype", "bfloat16", out="w.safetensors"),
        fills("--dtype", "float16"),
        fills("--dtype", "float32"),
    ),
    way_out(
        "Write .safetensors to verify later",
        lambda: (fills()(), runs("verify", "w.npy")()),
        fills(out="w.safetensors"),
        runs("verify", "w.safetensors"),
    ),
    way_out(
        "pass its folder",
        lambda: (
            saves("a", "b", options=["--max-shard-size", 1])(),
            runs("verify", "out/model.safetensors.index.json")(),
        ),
        runs("verify", "out"),
    ),
    way_out(
        "is not a regular file. Choose",
        lambda: (Path("a.npy").mkdir(), fills(out="a.npy")()),
        fills(out="b.npy"),
    ),
    way_out("is not a folder. Choose", saves("a", out="model.toml/"), saves("a", out="model")),
    way_out("Give each its own", saves("a.b", '"a.b"'), saves("a.b", '"a.c"')),
    way_out("reserves that key", saves("__metadata__"), saves("metadata")),
    way_out("Save the file as", saves('"é"', encoding="cp1252"), saves('"é"', encoding="utf-8")),
)


def test_force_replaces_an_output():
    fill = "fill", "w.npy", "--rule", "Normal", "--shape", 2, "--seed", 0
    runs(*fill)()
    with advised("To replace it, pass --force"):
        runs(*fill)()
    runs(*fill, "--force")()


def test_keys_in_quotes_count_no_dots(monkeypatch):
    monkeypatch.setattr(spec, "MAX_DOTS", 3)
    with advised("Put keys in quotes"):
        saves("a.b.c", "d.e.f")()
    saves('"a.b.c"', '"d.e.f"')()


def test_smaller_shards_or_shorter_names_fit_a_header(monkeypatch):
    monkeypatch.setattr(header, "MAX_HEADER_BYTES", 3000)
    with advised("Use smaller shards or shorter names"):
        saves("a" * 700, "b" * 700)()
    saves("a" * 700, "b" * 700, options=["--max-shard-size", 1])()
    saves("a", "b")()
