import math

import numpy as np

import fillox as fx
from examples.scale_layer import NearOne, Scale, main


def test_cmul_weight_is_bounded_by_its_size_and_scales_each_channel():
    layer = Scale((1, 5, 1, 1), fx.compat.bigdl.cmul(), seed=0, name="gate")
    bound = 1 / math.sqrt(5)
    expected = fx.sample(5, fx.Uniform(-bound, bound), seed=0, name="gate.weight")
    np.testing.assert_array_equal(layer(np.full((2, 5, 3, 3), 2))[1, :, 2, 0], 2 * expected)


def test_own_rule_sees_the_whole_shape_when_a_shard_is_filled():
    shard = Scale((100, 100), NearOne(1), seed=0, name="gate", index=np.s_[:10])
    assert 0.0099 < np.abs(shard.weight - 1).max() <= 0.01


def test_example_runs_and_its_shards_agree(capsys):
    main()
    assert capsys.readouterr().out.count("shard agrees: True") == 2
