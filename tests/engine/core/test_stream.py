"""Every kind of seed, and names."""

import pickle

import numpy as np
import pytest

import fillox as fx
from tests import reference
from tests.reference.words import named


def words(seed, name=""):
    return tuple(fx.sample(8, fx.Bits(), seed=seed, name=name).tolist())


def test_seeds_that_other_libraries_confuse_give_distinct_streams():
    seeds = [0, 1, 1 + 2**32, 2**63, 2**64 - 1, 2**64, 1 + 2**64, 1 + 2**96, 2**128 - 1]
    assert len({word for seed in seeds for word in words(seed)}) == 8 * len(seeds)
    for seed in seeds:
        assert words(seed) == tuple(reference.sample(range(8), fx.Bits(), "u4", seed=seed))


@pytest.mark.parametrize("seed", [np.int8(5), np.int64(5), np.uint64(2**64 - 1)])
def test_a_numpy_int_or_a_stream_is_the_same_seed_as_the_int(seed):
    assert words(seed) == words(int(seed)) == words(fx.Stream(seed))


def test_a_generator_gives_up_one_seed_a_call():
    generator, twin = np.random.default_rng(1), np.random.default_rng(1)
    first, second = words(generator), words(generator, "a")
    assert first == words(int.from_bytes(twin.bytes(16), "little"))
    assert second == words(int.from_bytes(twin.bytes(16), "little"), "a")
    assert generator.bit_generator.state == twin.bit_generator.state


def test_random_seeds_differ_and_use_all_their_bits():
    seeds = {fx.random_seed() for _ in range(64)}
    assert len(seeds) == 64
    assert fx.Stream(max(seeds)).seed.bit_length() == 128


@pytest.mark.parametrize("name", ["", "w", "w\0", " w", "层.0", "x" * 1000])
@pytest.mark.parametrize("generator", ["philox", "ars"])
def test_a_name_picks_the_child_and_keeps_the_algorithm(name, generator):
    child = fx.Stream(3, 7, generator).child(name)
    assert child == fx.Stream(named(3, name, generator), 7, generator)
    assert words(child) == words(fx.Stream(3, 7, generator), name)


def test_children_do_not_collide_with_joined_names():
    root = fx.Stream(0)
    streams = [root, root.child("ab"), root.child("a").child("b"), root.child("b").child("a")]
    assert len({words(stream) for stream in [*streams, fx.Stream(0, rounds=7)]}) == 5


@pytest.mark.parametrize("generator", ["philox", "ars"])
def test_a_stream_is_an_immutable_value(generator):
    stream = fx.Stream(2**100, 7, generator)
    assert pickle.loads(pickle.dumps(stream)) == eval(repr(stream), vars(fx).copy()) == stream
    assert len({stream, fx.Stream(2**100, 7, generator), fx.Stream(2**100)}) == 2
    with pytest.raises(AttributeError):
        stream.seed = 1


@pytest.mark.parametrize("rounds", [0, 8, 11, 10.0, True, "10", None])
def test_other_round_counts_are_refused(rounds):
    with pytest.raises((ValueError, TypeError), match="rounds"):
        fx.Stream(0, rounds)


@pytest.mark.parametrize("generator", ["aes", "ARS", b"ars", ["ars"], None])
def test_other_generators_are_refused(generator):
    with pytest.raises(ValueError, match="'philox' or 'ars'"):
        fx.Stream(0, 7, generator)


def test_a_seed_sequence_is_its_first_four_words_and_does_not_advance():
    sequence = np.random.SeedSequence(5).spawn(2)[1]
    number = sum(int(word) << 32 * i for i, word in enumerate(sequence.generate_state(4)))
    assert fx.Stream(sequence, 7) == fx.Stream(number, 7)
    first, second = (fx.sample(4, fx.Bits(), seed=seed, name="w") for seed in (sequence, number))
    assert np.array_equal(first, second)


@pytest.mark.parametrize("name", [0, -3, 2**70, np.uint8(7)])
def test_an_int_name_is_its_decimal_text(name):
    assert fx.Stream(1).child(name) == fx.Stream(1).child(str(name))
    expected, out = fx.sample(4, fx.Bits(), seed=1, name=str(name)), np.empty(4, "u4")
    fx.fill_many({name: (out, fx.Bits())}, seed=1)
    assert np.array_equal(out, expected)
    assert np.array_equal(fx.sample(4, fx.Bits(), seed=1, name=name), expected)
