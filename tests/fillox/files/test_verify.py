import shutil
from contextlib import suppress

import numpy as np
import pytest
from safetensors import safe_open
from safetensors.numpy import load_file, save_file

import fillox as fx
from fillox._files import pour
from fillox._files.checkpoint import write_checkpoint
from fillox._files.entries import Computed, Drawn
from fillox._files.verify import Mismatch, verify
from tests.fillox.cli.running import refuse, succeed

FLOAT32 = np.dtype("float32")
INDEX = "model.safetensors.index.json"


def shard(number):
    return f"model-0000{number}-of-00003.safetensors"


def write(folder, seed=0, computed=1.0, size=480):
    entries = [Drawn(key, (6, 10), FLOAT32, fx.Normal(), key) for key in "abcde"]
    entries.insert(1, Computed("x", (6, 10), FLOAT32, lambda out, part: out.fill(computed)))
    write_checkpoint(folder, entries, fx.Stream(seed), max_shard_size=size)
    return folder


@pytest.fixture
def out(tmp_path, monkeypatch):
    """Three shards: a and x, b and c, d and e."""
    monkeypatch.setattr(pour, "PIECE_BYTES", 32)
    return write(tmp_path / "out")


def flip(path, offset, bit=0):
    data = bytearray(path.read_bytes())
    data[offset] ^= 1 << bit
    path.write_bytes(data)


def mismatch(path):
    return refuse("verify", path, status=1)


def test_the_report_tells_regenerated_from_digested(out):
    assert succeed("verify", out).splitlines()[1:] == [
        "5 tensors regenerated and equal",
        "1 tensor checked only against a stored digest",
    ]


def test_one_shard_and_mixed_kinds_verify_alone(out, tmp_path):
    assert "2 tensors regenerated" in succeed("verify", out / shard(2))
    assert "5 tensors regenerated" in succeed("verify", write(tmp_path / "one", size="1GB"))


def test_the_first_tensor_that_differs_is_named_with_the_element(out):
    for number, offset in (3, -1), (2, -1), (2, -480 + 4 * 23 + 1), (2, -480 + 4 * 50):
        flip(out / shard(number), offset)
    assert mismatch(out).endswith(
        f"{shard(2)}: tensor 'b' differs from its recipe, first at [2, 3]."
    )


def test_a_digested_tensor_that_differs_is_named(out):
    flip(out / shard(1), -1)
    assert "tensor 'x' differs from its stored digest" in mismatch(out)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        (b'"shape":[6,10]', b'"shape":[10,6]', "its shape is [10, 6], but its recipe says [6, 10]"),
        (b'"dtype":"F32"', b'"dtype":"I32"', "its dtype is I32"),
        (b'"b":{', b'"z":{', "tensor 'b' is not in the file"),
        (b'"b":{', b'"c":{', "'c' appears twice"),
        (b"[240,480]", b"[239,479]", "tensor 'c' has wrong offsets"),
        (rb"\"seed\":\"0", rb"\"seed\":\"1", "tensor 'b' differs"),
        (rb"\"rounds\":10", rb"\"rounds\":11", "rounds must be"),
        (rb"\"version\":1", rb"\"version\":3", "Upgrade fillox"),
        (b"Normal(", b"Zormal(", "tensor 'b': unknown rule"),
        (b'{"__meta', b'["__meta', "header is not valid JSON"),
    ],
)
def test_a_changed_header_is_noticed(out, old, new, cause):
    path = out / shard(2)
    path.write_bytes(path.read_bytes().replace(old, new))
    assert cause in mismatch(path)


@pytest.mark.parametrize(
    ("end", "extra", "cause"),
    [
        (0, b"", "no whole header"),
        (100, b"", "no whole header"),
        (-1, b"", "cut short, in tensor 'c'"),
        (None, b"\n\n", "2 bytes follow"),
    ],
)
def test_a_file_of_the_wrong_length_is_named(out, end, extra, cause):
    path = out / shard(2)
    path.write_bytes(path.read_bytes()[:end] + extra)
    line = mismatch(out)
    assert shard(2) in line
    assert cause in line


@pytest.mark.parametrize("name", [shard(1), shard(3), INDEX])
def test_a_missing_file_is_named(out, name):
    (out / name).unlink()
    line = mismatch(out)
    assert f"{name}: " in line
    assert "missing" in line


def test_swapped_shards_are_noticed(out):
    (out / shard(2)).rename(out / "aside")
    (out / shard(3)).rename(out / shard(2))
    (out / "aside").rename(out / shard(3))
    assert f"{shard(2)}: it was written as {shard(3)}" in mismatch(out)


@pytest.mark.parametrize("other", [{"seed": 1}, {"computed": 2.0}])
def test_a_sound_shard_of_another_checkpoint_is_named(out, tmp_path, other):
    shutil.copy(write(tmp_path / "other", **other) / shard(1), out)
    assert f"{shard(1)}: it is not part of the checkpoint" in mismatch(out)


def test_extra_shards_are_named(out, tmp_path):
    shutil.copy(out / shard(1), out / "copy.safetensors")
    assert "copy.safetensors: it was written as" in mismatch(out)
    (out / "copy.safetensors").unlink()
    shutil.copy(write(tmp_path / "one", size="1GB") / "model.safetensors", out)
    assert "model.safetensors: it is not part" in mismatch(out)


def test_a_wrong_index_is_noticed(out):
    (out / INDEX).write_text((out / INDEX).read_text().replace(shard(3), shard(1)))
    assert "wrong about where tensor 'd' is" in mismatch(out)


def test_what_has_no_recipe_never_passes(out, tmp_path):
    assert "holds no .safetensors" in mismatch(tmp_path)
    save_file(load_file(out / shard(1)), again := tmp_path / "again.safetensors")
    assert "no recipe" in mismatch(again)
    np.save(tmp_path / "w.npy", [1])
    assert "no recipe" in refuse("verify", tmp_path / "w.npy")


def test_a_header_past_the_limit_is_refused_unread(tmp_path):
    with (path := tmp_path / "w.safetensors").open("wb") as file:
        file.write((33 << 20).to_bytes(8, "little"))
        file.truncate(34 << 20)
    assert "limit of 32 MiB" in mismatch(path)


def test_no_flipped_bit_of_a_header_passes_unless_the_file_loads_the_same(tmp_path):
    def loaded():
        with safe_open(path, "numpy") as file:
            return file.metadata()["format"], file.get_tensor("w").tolist()

    path = tmp_path / "w.safetensors"
    succeed("fill", path, "--shape", 2, "--rule", "Bits", "--seed", 0, "--name", "w")
    expected = loaded()
    for offset, bit in np.ndindex(path.stat().st_size, 8):
        flip(path, offset, bit)
        with suppress(Mismatch):
            verify(path)
            assert loaded() == expected
        flip(path, offset, bit)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda text: text.replace("metadata", "mdtadata").encode(), "its metadata must be"),
        (lambda text: text.encode("utf-8-sig"), "BOM"),
        (lambda text: text.encode("utf-16"), "not UTF-8"),
    ],
)
def test_an_index_that_transformers_cannot_load_is_noticed(out, change, cause):
    (out / INDEX).write_bytes(change((out / INDEX).read_text()))
    assert cause in mismatch(out)


@pytest.mark.parametrize("size", [480, "1GB"])
def test_what_systems_and_editors_leave_in_a_folder_is_ignored(tmp_path, size):
    names = [path.name for path in write(tmp_path, size=size).iterdir()]
    strays = [prefix + name for name in names for prefix in ("._", ".#")]
    for name in *strays, ".DS_Store", "Thumbs.db":
        (tmp_path / name).write_bytes(b"\0\5\26\7\0\2\0\0Mac OS X")
    assert "5 tensors regenerated" in succeed("verify", tmp_path)
