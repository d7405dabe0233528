"""The status tells how the work went, whatever state the standard streams are in."""

import errno
import os
import subprocess
import sys

import pytest

from fillox._cli.process import while_read
from tests.fillox.cli.running import COMMAND, ENVIRONMENT, succeed

NAME = "模型.safetensors"
FILL = "fill", NAME, "--shape", "9", "--rule", "Normal", "--seed", "0"
posix = pytest.mark.skipif(sys.platform == "win32", reason="closes a descriptor in the child")


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    spec = '[tensors."模"]\nshape = 9\nrule = "Normal"'
    (tmp_path / "model.toml").write_text(spec, encoding="utf-8")


def statuses(**options):
    runs = FILL, ("verify", NAME), ("checkpoint", "model.toml", "--dry-run"), FILL
    options = {"env": ENVIRONMENT} | options
    found = [subprocess.run([*COMMAND, *run], **options).returncode for run in runs]
    succeed("verify", NAME)
    return found


def test_a_name_that_the_encoding_lacks_is_escaped(capfd):
    assert statuses(env=ENVIRONMENT | {"PYTHONIOENCODING": "cp1252"}) == [0, 0, 0, 2]
    assert r"Wrote \u6a21\u578b.safetensors" in capfd.readouterr().out


@posix
@pytest.mark.parametrize("descriptor", [1, 2])
def test_a_closed_stream_changes_no_status(descriptor):
    assert statuses(preexec_fn=lambda: os.close(descriptor)) == [0, 0, 0, 2]


def test_a_reader_that_has_gone_changes_no_status():
    reading, writing = os.pipe()
    os.close(reading)
    with os.fdopen(writing, "wb") as pipe:
        assert statuses(stdout=pipe, stderr=pipe) == [0, 0, 0, 2]


@posix
def test_bits_with_nowhere_to_go_are_refused():
    command = [*COMMAND, "bits", "--seed", "0"]
    assert subprocess.run(command, env=ENVIRONMENT, preexec_fn=lambda: os.close(1)).returncode == 2


def test_windowss_error_means_a_reader_has_gone_only_for_a_pipe(tmp_path):
    def fail_to_write(stream):
        with while_read(stream):
            raise OSError(errno.EINVAL, "Invalid argument")

    reading, writing = os.pipe()
    with os.fdopen(reading, "rb"), os.fdopen(writing, "wb") as pipe:
        fail_to_write(pipe)
    with (tmp_path / "file").open("wb") as file, pytest.raises(OSError, match="Invalid"):
        fail_to_write(file)
