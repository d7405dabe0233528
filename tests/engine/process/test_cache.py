"""The compile cache can miss, but never gives wrong code."""

import shutil
from pathlib import Path

import numpy as np
import pytest

import fillox as fx
from fillox.engine.core.dtypes import DTYPES
from fillox.engine.cpu import kernels
from fillox.engine.elementwise.base import program
from fillox.engine.generators import spec_of
from fillox.engine.ir.program import Program
from tests.support.processes import ROOT, finish, run_python, start_python

FORMULA = program(fx.Bits(), DTYPES["uint32"]).formula
FIRST_WORD = {10: 0x6627E8D5, 7: 0x5F6FB709}


def was_cached(rounds=10, formula=FORMULA, first_word=None):
    """Build a kernel as a new process would, and check what it gives."""
    kernel, out = (
        kernels.run_kernel.__wrapped__(spec_of(formula, ("philox", rounds))),
        np.zeros(1, np.uint32),
    )
    kernel.call(out.ctypes.data, 0, 1, bytes(16), 0, 0)
    assert out[0] == (first_word or FIRST_WORD[rounds])
    return bool(kernel.compiled.cache_hits)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("FILLOX_CACHE_DIR", str(tmp_path))
    return tmp_path


def entries(folder):
    return sorted(path for path in folder.rglob("*") if path.is_file())


def test_a_damaged_entry_is_compiled_again_and_mended(folder):
    assert not was_cached(10)
    assert not was_cached(7)
    entry, other = entries(folder)
    good = entry.read_bytes()
    flipped = good[:5000] + bytes([good[5000] ^ 1]) + good[5001:]
    for damaged in b"", good[: len(good) // 2], flipped, other.read_bytes():
        entry.write_bytes(damaged)
        assert not was_cached()
        assert was_cached()


def test_nowhere_to_write_is_only_a_miss(folder, monkeypatch):
    (folder / "file").touch()
    monkeypatch.setenv("FILLOX_CACHE_DIR", str(folder / "file" / "cache"))
    assert not was_cached()


def test_a_failed_write_leaves_nothing_behind(folder, monkeypatch):
    def fill_the_disk(path, data):
        with path.open("wb") as file:
            file.write(data[:100])
        raise OSError("No space left on device")

    monkeypatch.setattr(Path, "write_bytes", fill_the_disk)
    assert not was_cached()
    assert not entries(folder)


def test_an_edit_to_another_file_of_the_engine_is_noticed(tmp_path):
    shutil.copytree(ROOT / "fillox", tmp_path / "fillox")
    script = "import fillox as fx; print(fx.sample(1, fx.Bits(), seed=0)[0])"
    options = {"root": tmp_path, "FILLOX_CACHE_DIR": tmp_path / "cache"}
    assert run_python(script, **options) == str(FIRST_WORD[10])
    source = tmp_path / "fillox/engine/generators/philox.py"
    source.write_text(source.read_text().replace("0xD2511F53", "0xD2511F55 + 0"))
    assert run_python(script, **options) != str(FIRST_WORD[10])


def test_cold_processes_that_race_leave_right_entries_for_the_next(folder):
    script = """
        import numba, fillox as fx
        from numba.core import event

        with event.install_recorder("numba:run_pass") as passes:
            words = {{
                rounds: int(fx.sample(1 << 20, fx.Bits(), seed=fx.Stream(0, rounds), threads=2)[0])
                for rounds in {order}
            }}
        print(words == {expected}, bool(passes.buffer))
    """
    scripts = [script.format(order=order, expected=FIRST_WORD) for order in ((10, 7), (7, 10))]
    racers = [start_python(text) for text in scripts]
    assert {finish(racer) for racer in racers} <= {"True True", "True False"}
    assert run_python(scripts[0]) == "True False"


def test_transforms_from_one_factory_do_not_share_an_entry(folder):
    def adding(amount):
        def transform(block):
            return [word + amount for word in block.plane(0)]

        return Program.of_bits(transform, DTYPES["uint32"]).formula

    assert not was_cached(formula=adding(1), first_word=FIRST_WORD[10] + 1)
    assert not was_cached(formula=adding(2), first_word=FIRST_WORD[10] + 2)
    assert was_cached(formula=adding(1), first_word=FIRST_WORD[10] + 1)
