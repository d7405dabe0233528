"""What users keep in pickles. `python pickles.py` stores it, as the installed release does."""

import copy
import json
import pickle
from hashlib import sha256
from pathlib import Path

import numpy as np

import fillox as fx

FOLDER, SHAPE = Path(__file__).with_name("pickled"), (4, 4, 4, 4)


def rules():
    layout, bigdl, caffe = fx.Axes(0, 2), fx.compat.bigdl, fx.compat.caffe
    return [
        fx.Bernoulli(0.3),
        fx.Bits(),
        fx.Constant(-0.0),
        fx.Constant(3),
        fx.Exponential(0.7),
        fx.Integers(-3, 1 << 40),
        fx.LogNormal(0.1, 0.9),
        fx.MaskedNormal(0.3, 0.5, 2.0),
        fx.Normal(0.25, 1.7),
        fx.TruncatedNormal(0.1, 0.02, low=0.06, high=float("inf")),
        fx.Uniform(-0.3, 0.9),
        fx.dirac(2).resolve(SHAPE),
        fx.Fourier(),
        fx.Orthogonal(1.5),
        fx.Sparse(0.3),
        fx.Tent((1, 2)),
        fx.UnitSum(),
        fx.kaiming_uniform("leaky_relu", 0.2, layout=layout),
        fx.lecun_normal(),
        fx.bilinear(),
        fx.delta_orthogonal(0.7),
        fx.dirac(2),
        fx.identity(),
        fx.orthogonal(1.5, layout=layout),
        fx.positive_unit_ball(),
        fx.sparse(0.3),
        fx.stft(),
        bigdl.msra(),
        bigdl.random_uniform(),
        bigdl.xavier(),
        caffe.gaussian(0, 0.1, sparse=2),
        caffe.msra(),
        caffe.xavier(),
        fx.Beta(0.5, 2),
        fx.Binomial(40, 0.3),
        fx.Categorical([1, 0, 0.1]),
        fx.Cauchy(1, 2),
        fx.ChiSquare(3),
        fx.Dirichlet([1, 0, 0.1, 7]),
        fx.Gamma(2.5, 2),
        fx.Geometric(0.3),
        fx.Gumbel(1, 2),
        fx.Laplace(1, 2),
        fx.Logistic(1, 2),
        fx.NegativeBinomial(2.5, 0.3),
        fx.OpenUniform(),
        fx.Pareto(3),
        fx.Permutation(),
        fx.Poisson(4),
        fx.Rademacher(),
        fx.Rayleigh(2),
        fx.StudentT(3),
        fx.Weibull(1.5, 2),
        fx.Constant(1 - 2j),
    ]


def values(kept):
    """Digests of what the rules give. They are stored after this use, as users' are."""
    shapes = {fx.stft: (3, 1, 4), fx.Fourier: (3, 1, 4), fx.identity: (3, 4), fx.sparse: (9, 4)}
    return [
        sha256(fx.sample(shapes.get(type(rule), SHAPE), rule, seed=seed)).hexdigest()[:16]
        for rule in kept["rules"]
        for seed in kept["streams"]
    ]


def examples():
    kept = {"rules": rules(), "streams": [fx.Stream((1 << 128) - 1), fx.Stream(5, 7).child("w")]}
    return kept | {"values": values(kept)}


def _draw_from(rng):
    (child,) = rng.spawn(1)
    singles = [rng.normal() for _ in range(3)]
    return [*singles, *rng.permutation(9), *rng.bit_generator.random_raw(3) % 999, child.random()]


def resumed(kept):
    """What a simulation goes on to draw."""
    (restored := fx.default_rng(0)).bit_generator.state = json.loads(kept["state"])
    generators = [*copy.deepcopy(kept["generators"]), restored]
    arrays = [fx.sample((2, 3), rule, seed=kept["stream"]) for rule in kept["rules"]]
    return [np.array(x).tolist() for x in (*map(_draw_from, generators), *arrays)]


def simulation():
    """Generators in use, a stream of ARS, and rules that refer to arrays."""
    generators = [fx.default_rng(seed) for seed in (3**80, [1, 2], fx.Stream(5, 7, "ars"))]
    generators += generators[0].spawn(1)
    for rng in generators:
        _draw_from(rng)
    kept = {"generators": generators, "state": json.dumps(generators[0].bit_generator.state)}
    kept["stream"] = fx.Stream(5, 7, "ars").child("w")
    kept["rules"] = [fx.Normal(np.arange(3.0), [[1], [2]]), fx.Poisson(fx.Local(np.arange(3.0)))]
    return kept | {"values": resumed(kept)}


if __name__ == "__main__":
    import torch

    FOLDER.mkdir(exist_ok=True)
    exports = {name: getattr(fx, name) for name in fx.__all__ if name != "compat"}
    with (FOLDER / f"{fx.__version__}.pickle").open("xb") as file:
        pickle.dump(examples() | {"exports": exports, "simulation": simulation()}, file)
    torch.save(examples() | {"weight": torch.arange(3)}, FOLDER / f"{fx.__version__}.pt")
