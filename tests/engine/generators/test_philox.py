"""The words, against published answers and another library's Philox."""

import numpy as np
import pytest

import fillox as fx
from tests.reference import words
from tests.support.philox import engine_philox

ONES = 0xFFFFFFFF
PI = (0x243F6A88, 0x85A308D3, 0x13198A2E, 0x03707344), (0xA4093822, 0x299F31D0)
RANDOM123 = [
    ((0,) * 4, (0,) * 2, 10, "6627e8d5 e169c58d bc57ac4c 9b00dbd8"),
    ((0,) * 4, (0,) * 2, 7, "5f6fb709 0d893f64 4f121f81 4f730a48"),
    ((ONES,) * 4, (ONES,) * 2, 10, "408f276d 41c83b0e a20bc7c6 6d5451fd"),
    ((ONES,) * 4, (ONES,) * 2, 7, "5207ddc2 45165e59 4d8ee751 8c52f662"),
    (*PI, 10, "d16cfe09 94fdcceb 5001e420 24126ea1"),
    (*PI, 7, "4dfccaba 190a87f0 c47362ba b6b5242a"),
]


def in_hex(values):
    return " ".join(f"{int(word):08x}" for word in values)


@pytest.mark.parametrize("philox", [words.philox, engine_philox])
@pytest.mark.parametrize(("counter", "key", "rounds", "answer"), RANDOM123)
def test_philox_gives_random123s_known_answers(philox, counter, key, rounds, answer):
    assert in_hex(philox(counter, key, rounds)) == answer


def test_bits_are_the_stream_of_cpp26s_philox4x32():
    assert fx.sample(10_000, fx.Bits(), seed=20111115)[9999] == 1955073260


def test_a_name_gives_the_documented_words():
    drawn = fx.sample(4, fx.Bits(), seed=42, name="encoder.0.weight")
    assert in_hex(drawn) == "2d056cf5 7a98269e feda8fb5 11b00015"


def test_seed_zero_gives_the_documented_values():
    assert fx.sample(2, fx.Uniform(), seed=0).tolist() == [*np.float32([0.39904642, 0.88052016])]
    assert fx.sample(1, fx.Uniform(), seed=0, dtype="float64") == 0.3990464707980802
    assert fx.sample(2, fx.Normal(), seed=0) == pytest.approx([0.9911377, -0.9246626], abs=3e-7)


@pytest.mark.parametrize("seed", [0, 2**32 + 1, 2**64 - 1, 2**64, 3**80])
@pytest.mark.parametrize("block", [0, 2**32 - 100, 2**56 - 250])
def test_planes_match_randomgens_philox(seed, block):
    peer = pytest.importorskip("randomgen").Philox

    def plane(number):
        # randomgen adds one to its counter before each block.
        counter = (block + (number << 56) + (seed >> 64 << 64) - 1) % 2**128
        return peer(key=seed % 2**64, counter=counter, number=4, width=32).random_raw(1000)

    index = slice(4 * block, 4 * block + 1000)
    wide = fx.sample(2**58, fx.Bits(), seed=seed, dtype="uint64", index=index)
    np.testing.assert_array_equal(wide, plane(0) << 32 | plane(1))
    mask = fx.sample(2**58, fx.Bernoulli(0.5), seed=seed, index=index)
    np.testing.assert_array_equal(mask, plane(3) < 2**31)
