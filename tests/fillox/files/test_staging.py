"""No failure harms an old output, or leaves something that loads as a finished one."""

import errno
import itertools
import signal
import subprocess
import sys
import time
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest
from safetensors import SafetensorError, safe_open

import fillox as fx
from fillox._files.checkpoint import write_checkpoint
from fillox._files.entries import Computed, Drawn
from fillox._files.verify import verify
from tests.fillox.cli.running import COMMAND, ENVIRONMENT, contents, refuse, succeed

FLOAT32 = np.dtype("float32")
ENTRIES = [Drawn(key, (100,), FLOAT32, fx.Normal(), key) for key in "abc"]
SMALL = ("--shape", "10", "--rule", "Normal()", "--seed", "0", "--force")
posix = pytest.mark.skipif(sys.platform == "win32", reason="needs signals, locks and limits")


def write(folder, seed, entries=ENTRIES, **options):
    files = {"config.json": b"%d" % seed}
    write_checkpoint(folder, entries, fx.Stream(seed), max_shard_size=1, files=files, **options)


def stop_midway(folder, arguments, how):
    command = [*COMMAND, *arguments]
    # A test run in the background would hand down an ignored SIGINT.
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    with subprocess.Popen(command, env=ENVIRONMENT, stderr=subprocess.PIPE) as process:
        signal.signal(signal.SIGINT, previous)
        while not any(path.stat().st_size > 1 << 20 for path in folder.glob(".*.locked/*")):
            assert process.poll() is None
            time.sleep(0.01)
        process.send_signal(how)
        return process.stderr.read().decode(), process.wait()


@posix
@pytest.mark.parametrize(("how", "status"), [("SIGINT", 130), ("SIGTERM", 143)])
def test_an_interrupt_leaves_only_the_old_output(tmp_path, how, status):
    (out := tmp_path / "w.npy").write_bytes(b"old")
    arguments = "fill", out, *SMALL, "--shape", "3e8"
    message, code = stop_midway(tmp_path, arguments, signal.Signals[how])
    assert (code, "Traceback" in message) == (status, False)
    assert contents(tmp_path) == {"w.npy": b"old"}


@posix
def test_kill_leaves_the_old_checkpoint_and_nothing_that_loads_and_the_next_run_tidies(tmp_path):
    write(out := tmp_path / "out", 1)
    before, spec = contents(out), tmp_path / "model.toml"
    spec.write_text("[tensors]\na = {shape=9, rule='Normal'}\nb = {shape=3e8, rule='Normal'}")
    stop_midway(out, ("checkpoint", spec, out, "--max-shard-size", "1", "--force"), signal.SIGKILL)
    assert {name: (out / name).read_bytes() for name in before} == before
    left = list(out.glob(".*/*"))
    assert len(left) == 2
    for path in left:
        with pytest.raises(SafetensorError):
            safe_open(path, "numpy")
    write(out, 1, force=True)
    assert contents(out) == before


@posix
@pytest.mark.parametrize("midway", [False, True])
def test_a_disk_that_fills_up_leaves_only_the_old_output(tmp_path, monkeypatch, midway):
    import resource

    if midway:
        unsupported = Mock(side_effect=OSError(errno.EOPNOTSUPP, "cannot reserve"))
        monkeypatch.setattr("os.posix_fallocate", unsupported, raising=False)
    succeed("fill", out := tmp_path / "w.npy", *SMALL, "--shape", "5e6")
    before, limits = contents(tmp_path), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (15_000_000, limits[1]))
    try:
        line = refuse("fill", out, *SMALL, "--shape", "6e6")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert line == f"Error: {out}: File too large."
    assert contents(tmp_path) == before


@pytest.mark.parametrize("after_the_rename", [False, True])
def test_the_swap_never_shows_a_mixture_and_an_interrupt_undoes_it(
    tmp_path, monkeypatch, after_the_rename
):
    write(tmp_path, 1)
    before, replace = contents(tmp_path), Path.replace

    def interrupted(source, target):
        if (tmp_path / "model.safetensors.index.json").exists():
            verify(tmp_path)
        if next(calls) != stop:
            return replace(source, target)
        if after_the_rename:
            replace(source, target)
        raise KeyboardInterrupt

    monkeypatch.setattr(Path, "replace", interrupted)
    for stop in range(10):  # noqa: B007
        calls = itertools.count()
        with pytest.raises(KeyboardInterrupt):
            write(tmp_path, 2, force=True)
        assert contents(tmp_path) == before


def test_a_failure_removes_the_folders_that_it_made(tmp_path):
    def fail(out, part):
        raise ZeroDivisionError

    with pytest.raises(ZeroDivisionError):
        write(tmp_path / "a" / "b", 0, [*ENTRIES, Computed("d", (1,), FLOAT32, fail)])
    assert not contents(tmp_path)


def test_a_run_that_finished_meanwhile_is_not_replaced_without_force(tmp_path):
    meanwhile = Computed("d", (1,), FLOAT32, lambda out, part: write(tmp_path, 1))
    with pytest.raises(FileExistsError, match="force"):
        write(tmp_path, 2, [meanwhile])
    assert verify(tmp_path).regenerated == 3


def test_tidying_spares_a_live_run_in_the_same_folder(tmp_path):
    def meanwhile(out, part):
        out.fill(0)
        succeed("fill", tmp_path / "w.npy", *SMALL)

    write(tmp_path, 2, [*ENTRIES, Computed("d", (1,), FLOAT32, meanwhile)])
    assert verify(tmp_path).files == 4
