"""No failure harms an old output, or leaves something that loads as a finished one."""

import errno
import itertools
import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest
from safetensors import SafetensorError, safe_open

import fillox as fx
from fillox._files import staging
from fillox._files.checkpoint import write_checkpoint
from fillox._files.entries import Computed, Drawn
from fillox._files.verify import verify
from tests.fillox.cli.running import COMMAND, ENVIRONMENT, contents, refuse, succeed
from tests.support.advice import quoted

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
    for stop in range(11):  # noqa: B007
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


STOPS_ITSELF = """
import atexit, os, signal, sys
from fillox._cli.main import main

def stopping(*args, real=getattr(os, sys.argv[1]), number=signal.Signals[sys.argv[2]], **kwargs):
    if os.fspath(args[0]).endswith(".safetensors"):
        signal.raise_signal(number)
        atexit.register(signal.raise_signal, number)
    return real(*args, **kwargs)

signal.signal(signal.SIGINT, signal.default_int_handler)
setattr(os, sys.argv[1], stopping)
main(sys.argv[3:])
"""


def forced_run_stopped_in(call, how, folder):
    spec = folder / "model.toml"
    spec.write_text("[tensors]\n" + "".join(f"{k} = {{shape=100, rule='Normal'}}\n" for k in "abc"))
    write(folder / "out", 1)
    arguments = "checkpoint", spec, folder / "out", "--max-shard-size", "1", "--force"
    command = [sys.executable, "-c", STOPS_ITSELF, call, how, *arguments]
    return subprocess.run(command, env=ENVIRONMENT, capture_output=True, text=True)


@posix
@pytest.mark.parametrize("how", ["SIGTERM", "SIGINT"])
@pytest.mark.parametrize("call", ["replace", "unlink"])
def test_a_run_that_is_putting_its_output_in_finishes_and_says_so(tmp_path, call, how):
    done = forced_run_stopped_in(call, how, tmp_path)
    assert (done.returncode, done.stdout[:5], done.stderr) == (0, "Wrote", "")
    write(tmp_path / "expected", 0)
    assert contents(tmp_path / "out") == contents(tmp_path / "expected") | {"config.json": b"1"}


@posix
@pytest.mark.parametrize("call", ["replace", "unlink"])
def test_a_run_killed_in_its_turn_does_not_hold_up_the_next(tmp_path, call):
    assert forced_run_stopped_in(call, "SIGKILL", tmp_path).returncode == -signal.SIGKILL
    write(tmp_path / "out", 2, force=True)
    assert verify(tmp_path / "out").files == 3
    # Until the new files are all in, the old ones are the only copy.
    assert len(list(tmp_path.glob("out/.*"))) == (call == "replace")


def test_ctrl_c_while_python_removes_the_old_files_leaves_none(tmp_path, monkeypatch):
    def interrupted(*args, **kwargs):
        monkeypatch.undo()
        raise KeyboardInterrupt

    write(tmp_path / "expected", 2)
    write(tmp_path / "out", 1)
    monkeypatch.setattr(os, "unlink", interrupted)
    with pytest.raises(KeyboardInterrupt):
        write(tmp_path / "out", 2, force=True)
    assert contents(tmp_path / "out") == contents(tmp_path / "expected")


def test_two_forced_runs_take_turns_and_one_leaves_all_of_its_files(tmp_path, monkeypatch):
    expected, both_written, replace = [], threading.Barrier(2), Path.replace

    def run(seed, folder, meet):
        last = Computed("d", (1,), FLOAT32, lambda out, part: (out.fill(0), meet()))
        write(folder, seed, [*ENTRIES, last], force=True)

    for seed in 0, 1:
        run(seed, tmp_path / str(seed), lambda: None)
        expected.append(contents(tmp_path / str(seed)))
    monkeypatch.setattr(Path, "replace", lambda *paths: (time.sleep(0.002), replace(*paths)))
    with ThreadPoolExecutor(2) as threads:
        for _ in range(6):
            list(threads.map(lambda seed: run(seed, tmp_path / "0", both_written.wait), (0, 1)))
            assert contents(tmp_path / "0") in expected


def test_a_turn_that_never_comes_is_reported_before_the_work(tmp_path, monkeypatch):
    monkeypatch.setattr(staging, "_PATIENCE", 0.05)
    for name in ".fillox-turn", ".fillox-partial-on-a-system-with-no-locks":
        (tmp_path / name).mkdir()
    line = refuse("fill", tmp_path / "w.npy", *SMALL)
    assert quoted("another run is writing to {}. If there is none, remove", line)
    Path(line.partition("remove ")[2].removesuffix(".")).rmdir()
    succeed("fill", tmp_path / "w.npy", *SMALL)


def test_files_are_staged_with_the_folders_usual_permissions(tmp_path, monkeypatch):
    # Windows takes the mode 0o700 to mean owner-only, for all that is made inside.
    monkeypatch.setattr(os, "mkdir", mkdir := Mock(wraps=os.mkdir))
    write(tmp_path, 1)
    assert {call.args[1] for call in mkdir.call_args_list} == {0o777}
