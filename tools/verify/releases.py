"""Each earlier release, from git, writes files that this one must verify and write again."""

import io
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

import numpy as np
from safetensors import deserialize

from tests.support.processes import ROOT
from tools.verify.report import verdict

RELEASES = {"1.0.0": "f1e363a"}
SEED = str(3**80)
FILLS = {
    "normal.npy": "--shape 1201x1003 --rule Normal(0.25,1.7) --name w",
    "integers.npy": "--shape 1003 --rule Integers(-5,1000000000000) --rounds 7",
    "kaiming.safetensors": "--shape 64,7,3,3 --rule kaiming_normal --dtype bf16 --name wé",
    "uniform.safetensors": "--shape 1003 --rule Uniform(-0.3,0.9) --dtype fp64 --rounds 7",
}
TENSORS = [
    ("xavier_uniform", "float16"),
    ("lecun_normal", "bfloat16"),
    ("orthogonal(1.5)", "float32"),
    ("sparse(0.3)", "float32"),
    ("Exponential(0.7)", "float64"),
    ("Integers(-100, 100)", "int8"),
    ("Bernoulli(0.3)", "bool"),
]
SAVE = """
import sys, torch
from torch import nn
import fillox.torch

def model():
    embedding, attention = nn.Embedding(50, 16, padding_idx=0), nn.MultiheadAttention(16, 2)
    return nn.Sequential(embedding, attention, nn.Conv2d(3, 8, 3), nn.LayerNorm(8), nn.LSTM(8, 8))

plan = fillox.torch.record(model)
plan.save(sys.argv[1], seed=42, dtype=torch.bfloat16, max_shard_size=2000)
"""


def python(source, *arguments):
    """In the folder `source`, whose fillox comes before any that is installed."""
    return subprocess.run([sys.executable, *arguments], cwd=source, capture_output=True, text=True)


def writers(folder):
    """The name of each output, and the arguments that write it if its path follows them."""
    for name, options in FILLS.items():
        yield name, ["-m", "fillox", "fill", *options.split(), "--seed", SEED]
    entry = '[tensors."layers.{}.weight"]\nshape = [37, 21]\nrule = "{}"\ndtype = "{}"\n'
    tables = "".join(entry.format(i, *tensor) for i, tensor in enumerate(TENSORS))
    for rounds in 10, 7:
        (spec := folder / f"{rounds}.toml").write_text(f"seed = 5\nrounds = {rounds}\n{tables}")
        command = "-m", "fillox", "checkpoint", "--max-shard-size", "5000", spec
        yield f"checkpoint-{rounds}-rounds", command
    yield "Plan.save", ["-c", SAVE]


def files_of(path):
    return sorted(path.glob("*.safetensors")) if path.is_dir() else [path]


def tensors(path):
    """The dtype, shape and bytes of each, as NumPy and safetensors read them."""
    if path.suffix == ".npy":
        array = np.load(path)
        return {"": (array.dtype, array.shape, array.tobytes())}
    return {key: x for file in files_of(path) for key, x in deserialize(file.read_bytes())}


def objections(old, new):
    """What this release finds wrong with an old output, where it wrote `new`."""
    found = {"other bytes"} if tensors(old) != tensors(new) else set()
    # An npy file has no recipe.
    if old.suffix != ".npy" and (status := python(ROOT, "-m", "fillox", "verify", old).returncode):
        found.add(f"verify exits with {status}")
    return found


def flip_last_bit(file):
    data = bytearray(file.read_bytes())
    data[-1] ^= 1
    file.write_bytes(data)


def check_output(release, source, name, arguments):
    old, new = (source.with_name(age) / name for age in ("old", "new"))
    for tree, path in (source, old), (ROOT, new):
        path.parent.mkdir(exist_ok=True)
        if (done := python(tree, *arguments, path)).returncode:
            return verdict(False, f"{release}, {name}: in {tree}: {done.stderr}")
    count, found = len(tensors(old)), objections(old, new)
    flip_last_bit(files_of(old)[-1])
    caught = objections(old, new)
    wanted = {"other bytes"} if old.suffix == ".npy" else {"other bytes", "verify exits with 1"}
    said = ", ".join(sorted(found)) or "the same bytes" + ", verified" * (old.suffix != ".npy")
    said += f". With a bit flipped: {', '.join(sorted(caught)) or 'nothing'}"
    text = f"{release}, {name} (files: {len(files_of(old))}, tensors: {count}): {said}"
    return verdict(count and not found and caught == wanted, text)


def check_digests(release, source):
    tables = (tree / "fillox/_check/digests.txt" for tree in (source, ROOT))
    old, new = ({*table.read_text().splitlines()[1:]} for table in tables)
    text = f"{release}: {len(old & new)} of its {len(old)} digests are among today's {len(new)}"
    return verdict(old and old <= new, "\n".join([text, *sorted(old - new)]))


def check_release(release, commit, folder):
    archive = subprocess.run(["git", "archive", commit], cwd=ROOT, capture_output=True)
    if archive.returncode:
        return verdict(False, f"{release} needs git's whole history: {archive.stderr.decode()}")
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as tar:
        tar.extractall(source := folder / "source", filter="data")
    origin = python(source, "-c", "import fillox.engine as x; print(x.__file__, end='')").stdout
    if not Path(origin).is_relative_to(source):
        return verdict(False, f"{release}: the engine came from {origin!r}, and not from git")
    passed = [check_output(release, source, *writer) for writer in writers(folder)]
    return all([*passed, check_digests(release, source)])


def main():
    passed = []
    for release, commit in RELEASES.items():
        with tempfile.TemporaryDirectory() as folder:
            passed.append(check_release(release, commit, Path(folder).resolve()))
    return all(passed)
