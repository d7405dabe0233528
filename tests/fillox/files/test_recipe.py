import hashlib
import json
from pathlib import Path

import numpy as np
import pytest
from safetensors import safe_open

import fillox as fx
from fillox._files import header
from fillox._files.checkpoint import write_checkpoint
from fillox._files.entries import Computed, Drawn
from fillox._files.verify import verify

FLOAT32 = np.dtype("float32")


def stored_recipe(folder, entries, root):
    [path] = write_checkpoint(folder, entries, root)
    with safe_open(path, "numpy") as file:
        return json.loads(file.metadata()["fillox.recipe"])


def test_version_1_files_verify_for_ever():
    """Never write these files again. If this fails, so do users' checkpoints."""
    found = verify(Path(__file__).parent / "version_1")
    assert (found.files, found.regenerated, found.digested) == (2, 5, 1)


def test_version_2_files_verify_for_ever():
    assert verify(Path(__file__).parent / "version_2").regenerated == 2


def test_only_a_recipe_of_ars_names_its_generator(tmp_path):
    entries = [Drawn("w", (4,), FLOAT32, fx.Normal(), "w")]
    recipe = stored_recipe(tmp_path, entries, fx.Stream(5, 7, "ars"))
    assert recipe.items() >= {"version": 2, "seed": "5", "rounds": 7, "generator": "ars"}.items()


def test_the_recipe_is_as_documented(tmp_path):
    entries = [
        Drawn("w", (4, 8), FLOAT32, fx.kaiming_normal(), "w#1"),
        Computed("c", (3,), np.dtype("int8"), lambda out, part: out.fill(65)),
    ]
    recipe = stored_recipe(tmp_path, entries, fx.Stream(2**127))
    assert len(recipe["shard"].pop("checkpoint")) == 64
    assert recipe == {
        "version": 1,
        "seed": str(2**127),
        "rounds": 10,
        "shard": {"number": 1, "of": 1},
        "tensors": {
            "w": {
                "dtype": "F32",
                "shape": [4, 8],
                "rule": "Normal(mean=0.0, std=0.5)",
                "name": "w#1",
            },
            "c": {"dtype": "I8", "shape": [3], "sha256": hashlib.sha256(b"AAA").hexdigest()},
        },
    }


def test_a_users_own_rule_is_regenerated_without_its_class(tmp_path):
    class Mine:
        def resolve(self, shape):
            return fx.Normal(std=1 / shape[0])

    write_checkpoint(tmp_path, [Drawn("w", (3,), FLOAT32, Mine(), "w")], fx.Stream(0))
    assert verify(tmp_path).regenerated == 1


def test_every_tensor_is_aligned(tmp_path):
    dtypes = map(np.dtype, ["bool", "float64", "bfloat16", "complex64", "int32"])
    entries = [Computed(str(t), (3,), t, lambda out, part: out.fill(1)) for t in dtypes]
    [path] = write_checkpoint(tmp_path, entries, fx.Stream(0))
    data = path.read_bytes()
    start = 8 + int.from_bytes(data[:8], "little")
    table = json.loads(data[8:start])
    assert not any((start + table[e.key]["data_offsets"][0]) % e.dtype.itemsize for e in entries)


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ([], "no tensors"),
        (["a", "b", "a"], "2 tensors have the key 'a'"),
        (["\ud800"], "valid Unicode"),
        (["a"] * 100_001, "limit of 100,000"),
        (["a" * 3000], "header would be larger than the limit"),
    ],
)
def test_what_could_not_be_read_back_is_not_written(tmp_path, monkeypatch, keys, cause):
    monkeypatch.setattr(header, "MAX_HEADER_BYTES", 4096)
    entries = [Drawn(key, (1,), FLOAT32, fx.Normal(), key) for key in keys]
    with pytest.raises(ValueError, match=cause):
        write_checkpoint(tmp_path / "out", entries, fx.Stream(0))
    assert not list(tmp_path.iterdir())
