import hashlib
import re
import sys
import tracemalloc

import numpy as np
import pytest
from safetensors.numpy import load_file

import fillox as fx
from fillox._files import pour
from tests.fillox.cli.running import contents, refuse, run, succeed

SMALL = ("--shape", "3,5", "--rule", "Normal()", "--seed", "0")


def test_npy_equals_sample_and_its_digest_and_rate_are_printed(tmp_path):
    out = tmp_path / "new" / "w.npy"
    options = "--shape", "2500x2001", "--rule", "Normal(std=0.02)", "--seed", "7", "--name", "w"
    printed = succeed("fill", out, *options)
    expected = fx.sample((2500, 2001), fx.Normal(std=0.02), seed=7, name="w")
    np.testing.assert_array_equal(np.load(out), expected, strict=True)
    assert hashlib.sha256(expected.data).hexdigest() in printed
    assert re.search(r"20\.0 MB in [\d.]+ s, [\d.]+ [kMG]B/s", printed)
    assert list(out.parent.iterdir()) == [out]


@pytest.mark.parametrize("shape", [(), (0,), (3, 0), (1,), (5, 7, 3), (2, 101)])
@pytest.mark.parametrize("suffix", [".npy", ".safetensors"])
def test_any_shape_is_right_across_pieces(tmp_path, monkeypatch, shape, suffix):
    monkeypatch.setattr(pour, "PIECE_BYTES", 40)
    out = tmp_path / f"w{suffix}"
    succeed("fill", out, "--shape", shape, "--rule", "normal", "--seed", 1)
    found = np.load(out) if suffix == ".npy" else load_file(out)["tensor"]
    np.testing.assert_array_equal(found, fx.sample(shape, fx.Normal(), seed=1), strict=True)


def test_a_rule_too_long_for_a_recipe_verifies_by_its_digest(tmp_path):
    out, rule = tmp_path / "w.safetensors", f"stft(window=[{'1,' * 300}])"
    succeed("fill", out, "--shape", "33,1,300", "--rule", rule, "--seed", 0)
    assert "digest" in succeed("verify", out)


def test_bfloat16_goes_to_safetensors_under_its_name_and_verifies(tmp_path):
    out = tmp_path / "w.safetensors"
    succeed("fill", out, *SMALL, "--dtype", "BF16", "--name", "é.weight")
    expected = fx.sample((3, 5), fx.Normal(), seed=0, name="é.weight", dtype="bfloat16")
    np.testing.assert_array_equal(load_file(out)["é.weight"], expected, strict=True)
    assert "1 tensor regenerated" in succeed("verify", out)


def test_dtype_defaults_to_the_rules_own_and_rounds_reach_the_stream(tmp_path):
    out = tmp_path / "w.npy"
    succeed("fill", out, "--shape", 4, "--rule", "bits", "--seed", 0, "--rounds", 7)
    known = np.array([0x5F6FB709, 0x0D893F64, 0x4F121F81, 0x4F730A48], np.uint32)
    np.testing.assert_array_equal(np.load(out), known, strict=True)


def test_a_file_says_which_generator_wrote_it(tmp_path):
    out, stream = tmp_path / "w.safetensors", ("--seed", 0, "--generator", "ars")
    succeed("fill", out, "--shape", 2, "--rule", "bits", *stream)
    assert load_file(out)["tensor"].tolist() == [0x8D73EE19, 0x506401EF]
    succeed("verify", out)


def test_memory_does_not_grow_with_the_file(tmp_path):
    def peak(shape):
        tracemalloc.start()
        succeed("fill", tmp_path / "w.npy", *SMALL, "--shape", shape, "--force")
        _, most = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return most

    succeed("fill", tmp_path / "w.npy", *SMALL, "--shape", "5e6")
    assert peak("2,2e7") < peak("5e6") + (1 << 20) < 24 << 20


@pytest.mark.parametrize(
    ("name", "options", "cause"),
    [
        ("w.npy", ("--dtype", "bf16"), r"cannot hold bfloat16.*w\.safetensors"),
        ("w.txt", (), "must end in .npy or .safetensors"),
        ("w.npy", ("--dtype", "float33"), "--dtype: unknown dtype 'float33'. Did you mean"),
        ("w.npy", ("--dtype", "int8"), "gives floats"),
        ("w.npy", ("--shape", "3,-5"), "--shape: shape must be whole numbers"),
        ("w.npy", ("--rule", "Nromal()"), "Did you mean Normal"),
        ("w.npy", ("--rule", "kaiming_normal", "--shape", "5"), "rank"),
        ("w.npy", ("--seed", "-1"), "seed must be an int from 0"),
        ("w.npy", ("--rounds", "8"), "--rounds"),
        ("w.npy", ("--sed", "1"), "No such option.*--seed"),
        ("w.npy", ("--shape", "1e17"), r"w\.npy: needs 400\.0 PB, but .* is free"),
        ("w.safetensors", ("--name", "__metadata__"), "reserves"),
    ],
)
def test_bad_input_is_one_line_and_writes_nothing(tmp_path, name, options, cause):
    assert re.search(cause, refuse("fill", tmp_path / "new" / name, *SMALL, *options))
    assert not contents(tmp_path)


def test_an_existing_output_needs_force(tmp_path):
    (out := tmp_path / "w.npy").write_bytes(b"old")
    assert "--force" in refuse("fill", out, *SMALL)
    assert contents(tmp_path) == {"w.npy": b"old"}
    succeed("fill", out, *SMALL, "--force")
    assert np.load(out).shape == (3, 5)


def test_force_never_replaces_a_folder(tmp_path):
    (out := tmp_path / "w.npy").mkdir()
    assert "not a regular file" in refuse("fill", out, *SMALL, "--force")


@pytest.mark.skipif(sys.platform == "win32", reason="needs links and modes")
def test_force_writes_through_a_link_and_keeps_the_mode(tmp_path):
    (real := tmp_path / "real.npy").touch(0o600)
    (link := tmp_path / "link.npy").symlink_to(real)
    succeed("fill", link, *SMALL, "--force")
    assert link.is_symlink()
    assert (np.load(real).shape, real.stat().st_mode & 0o777) == ((3, 5), 0o600)


@pytest.mark.parametrize("command", ["fill", "checkpoint", "verify", "bits"])
def test_help_has_examples(command):
    assert f"fillox {command} " in succeed(command, "--help").partition("Examples:")[2]


def test_no_command_lists_the_commands():
    assert "\n  checkpoint" in run().output
