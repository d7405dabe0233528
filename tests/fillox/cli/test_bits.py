import subprocess

import pytest

import fillox as fx
from tests.fillox.cli.running import COMMAND, ENVIRONMENT, refuse, run


def test_bytes_are_the_known_words_little_endian():
    result = run("bits", "--seed", 42, "--name", "encoder.0.weight", "--bytes", 8)
    assert result.stdout_bytes == bytes.fromhex("f56c052d 9e26987a")


def test_ars_gives_its_known_words():
    result = run("bits", "--seed", 0, "--generator", "ars", "--bytes", 8)
    assert result.stdout_bytes == bytes.fromhex("19ee738d ef016450")


@pytest.mark.parametrize(("rounds", "count"), [(10, 0), (10, 3), (10, 1 << 18), (7, 600_001)])
def test_any_count_is_the_start_of_the_stream(rounds, count):
    result = run("bits", "--seed", 5, "--rounds", rounds, "--bytes", count)
    assert (
        result.stdout_bytes
        == fx.sample(count, fx.Bits(), seed=fx.Stream(5, rounds)).tobytes()[:count]
    )


def test_a_count_past_the_end_of_the_stream_is_refused():
    assert "at most 2**60" in refuse("bits", "--seed", 0, "--bytes", "1e19")


def test_a_closed_pipe_ends_it_quietly():
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([*COMMAND, "bits", "--seed", "0"], env=ENVIRONMENT, **pipes) as process:
        assert process.stdout.read(4) == bytes.fromhex("d5e82766")
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 0)
