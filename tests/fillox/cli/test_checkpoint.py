import json
import re

import numpy as np
import pytest
from safetensors.numpy import load_file

import fillox as fx
from tests.fillox.cli.running import contents, refuse, succeed

SPEC = """\
seed = 3
[tensors."encoder.weight"]
shape = [40, 10]
rule = "kaiming_normal()"
[tensors."encoder.bias"]
shape = [41]
rule = "Normal(std=0.5)"
dtype = "bf16"
[tensors.words]
shape = [300]
rule = "Bits()"
"""


@pytest.fixture
def spec(tmp_path):
    (path := tmp_path / "model.toml").write_text(SPEC)
    return path


def assert_holds_the_spec(tensors, seed):
    wanted = {
        "encoder.weight": ((40, 10), fx.kaiming_normal(), None),
        "encoder.bias": (41, fx.Normal(std=0.5), "bfloat16"),
        "words": (300, fx.Bits(), None),
    }
    assert tensors.keys() == wanted.keys()
    for key, (shape, rule, dtype) in wanted.items():
        expected = fx.sample(shape, rule, seed=seed, name=key, dtype=dtype)
        np.testing.assert_array_equal(tensors[key], expected, strict=True)


def test_each_tensor_equals_sample_under_its_key(spec, tmp_path):
    out = tmp_path / "out"
    assert "3 tensors in 1 file, seed 3" in succeed("checkpoint", spec, out)
    assert list(contents(out)) == ["model.safetensors"]
    assert_holds_the_spec(load_file(out / "model.safetensors"), seed=3)


@pytest.mark.parametrize(
    ("flags", "seed"),
    [
        ((), fx.Stream(3, 7, "ars")),
        (("--seed", 0), fx.Stream(0, 7, "ars")),
        (("--generator", "philox", "--rounds", 10), 3),
    ],
)
def test_flags_replace_only_their_own_part_of_the_specs_stream(spec, tmp_path, flags, seed):
    spec.write_text(f'generator = "ars"\nrounds = 7\n{SPEC}')
    succeed("checkpoint", spec, out := tmp_path / "out", *flags)
    assert_holds_the_spec(load_file(out / "model.safetensors"), seed)
    succeed("verify", out)


def test_shards_keep_to_their_size_and_are_indexed(spec, tmp_path):
    succeed("checkpoint", spec, out := tmp_path / "out", "--max-shard-size", "1.3kB", "--seed", 0)
    first, second = "model-00001-of-00002.safetensors", "model-00002-of-00002.safetensors"
    assert json.loads((out / "model.safetensors.index.json").read_text()) == {
        "metadata": {"total_parameters": 741, "total_size": 2882},
        "weight_map": {"encoder.weight": first, "encoder.bias": second, "words": second},
    }
    assert_holds_the_spec(load_file(out / first) | load_file(out / second), seed=0)
    assert "2 files" in succeed("verify", out)


def test_the_same_spec_gives_the_same_files_on_any_threads(spec, tmp_path):
    succeed("checkpoint", spec, tmp_path / "a", "--threads", 1)
    succeed("checkpoint", spec, tmp_path / "b")
    assert contents(tmp_path / "a") == contents(tmp_path / "b")


def test_dry_run_lists_tensors_of_any_size_and_writes_nothing(spec, tmp_path):
    spec.write_text(SPEC.replace("[300]", "[1e15]"))
    lines = succeed("checkpoint", spec, tmp_path / "out", "--dry-run").splitlines()
    assert re.split("  +", lines[2]) == [
        *("encoder.bias", "[41]", "bfloat16", "82 bytes", "Normal(mean=0.0, std=0.5)")
    ]
    assert "3 tensors" in lines[-1]
    assert "4.0 PB (4,000,000,000,001,682 bytes) in 2 files" in lines[-1]
    assert list(contents(tmp_path)) == ["model.toml"]


def test_a_dry_run_refuses_what_a_real_one_would(spec):
    spec.write_text(SPEC.replace("tensors.words", "tensors.__metadata__"))
    assert "reserves that key" in refuse("checkpoint", spec, "--dry-run")


def test_only_a_dry_run_can_do_without_an_output(spec):
    assert "Total" in succeed("checkpoint", spec, "--dry-run")
    assert "OUT_DIR" in refuse("checkpoint", spec)


@pytest.mark.parametrize(("old", "new"), [("1", "5GB"), ("5GB", "1"), ("1", "1300")])
def test_force_replaces_all_of_the_old_checkpoint_and_nothing_else(spec, tmp_path, old, new):
    out, fresh = tmp_path / "out", tmp_path / "fresh"
    succeed("checkpoint", spec, out, "--max-shard-size", old, "--seed", 9)
    (out / "tokenizer.json").write_bytes(b"mine")
    before = contents(out)
    assert "--force" in refuse("checkpoint", spec, out, "--max-shard-size", new)
    assert contents(out) == before
    succeed("checkpoint", spec, out, "--max-shard-size", new, "--force")
    succeed("checkpoint", spec, fresh, "--max-shard-size", new)
    assert contents(out) == contents(fresh) | {"tokenizer.json": b"mine"}


def test_a_file_is_not_taken_for_the_output_folder(spec):
    assert "is not a folder" in refuse("checkpoint", spec, spec, "--force")
    assert spec.read_text() == SPEC


def test_a_bad_last_tensor_stops_it_before_anything_is_written(spec, tmp_path):
    spec.write_text(SPEC.replace("Bits()", "Bits(3)"))
    assert "model.toml: tensor 'words': " in refuse("checkpoint", spec, tmp_path / "out")
    assert list(contents(tmp_path)) == ["model.toml"]


def test_names_from_a_file_cannot_steer_the_terminal(spec):
    spec.write_text(SPEC.replace("encoder.bias", r"a\u001b]0;b\n"))
    assert r"a\x1b]0;b\n " in succeed("checkpoint", spec, "--dry-run")
