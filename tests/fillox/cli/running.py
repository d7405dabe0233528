"""Runs the command line, in this process or in a new one."""

import os
import sys
from pathlib import Path

from click.testing import CliRunner

import fillox
from fillox._cli.main import main

COMMAND = [sys.executable, "-m", "fillox"]
ENVIRONMENT = os.environ | {"PYTHONPATH": str(Path(fillox.__file__).parents[1])}


def run(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


def succeed(*arguments):
    result = run(*arguments)
    assert (result.exit_code, result.stderr) == (0, "")
    return result.stdout


def refuse(*arguments, status=2):
    """The one line of standard error."""
    result = run(*arguments)
    assert (result.exit_code, result.stdout) == (status, "")
    [line] = result.stderr.splitlines()
    return line


def contents(folder):
    """Everything under a folder, hidden or not."""
    return {
        path.relative_to(folder).as_posix(): path.is_file() and path.read_bytes()
        for path in folder.rglob("*")
    }
