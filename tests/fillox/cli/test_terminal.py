import os
import re
import subprocess
from contextlib import suppress

import pytest

from tests.fillox.cli.running import COMMAND, ENVIRONMENT
from tests.support.advice import quoted

pty = pytest.importorskip("pty")


def on_a_terminal(*arguments):
    ours, theirs = pty.openpty()
    environment = ENVIRONMENT | {"TERM": "xterm", "COLUMNS": "100"}
    shown = b""
    with subprocess.Popen(
        [*COMMAND, *arguments], stdout=theirs, stderr=theirs, env=environment
    ) as process:
        os.close(theirs)
        with suppress(OSError):
            while data := os.read(ours, 4096):
                shown += data
    os.close(ours)
    return process.returncode, re.sub(r"\x1b\[[\d;?]*\w", "", shown.decode())


def test_a_terminal_gets_a_bar_with_rate_and_time_left(tmp_path):
    options = "--shape", "1e7", "--rule", "Normal()", "--seed", "0"
    status, shown = on_a_terminal("fill", tmp_path / "w.npy", *options)
    assert status == 0
    assert re.search(r"Writing .* 100% 40\.0/40\.0 MB [\d.]+ [kMG]B/s \d:\d\d:\d\d", shown)


def test_bits_refuses_a_terminal_but_not_a_pipe():
    arguments = "bits", "--seed", "0", "--bytes", "16"
    status, shown = on_a_terminal(*arguments)
    assert status == 2
    assert quoted("raw bytes would garble a terminal. Pipe them", shown)
    assert len(subprocess.check_output([*COMMAND, *arguments], env=ENVIRONMENT)) == 16
