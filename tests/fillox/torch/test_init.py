"""fillox.torch.init, against torch.nn.init."""

import inspect

import pytest
import torch
from scipy import stats

from fillox.torch import init

RANDOM = [
    ("uniform_", (-2, 5)),
    ("normal_", (1, 3)),
    ("trunc_normal_", (0.5, 2, -1, 2)),
    ("xavier_uniform_", (2,)),
    ("xavier_normal_", (2,)),
    ("kaiming_uniform_", (5**0.5,)),
    ("kaiming_normal_", (0, "FAN_OUT", "tanh")),
    ("orthogonal_", (3,)),
    ("sparse_", (0.25, 2)),
]
FUNCTIONS = [
    name
    for name, value in vars(torch.nn.init).items()
    if getattr(value, "__module__", "") == "torch.nn.init" and not name.startswith("_")
]


@pytest.mark.parametrize("name", FUNCTIONS)
def test_every_function_has_torchs_signature(name):
    def parameters(function):
        return [
            (p.name, p.default, p.kind) for p in inspect.signature(function).parameters.values()
        ]

    # torch's deprecated aliases take whatever the function with the underscore does.
    theirs = getattr(torch.nn.init, name + "_", None) or getattr(torch.nn.init, name)
    assert name in init.__all__
    assert parameters(getattr(init, name)) == parameters(theirs)


@pytest.mark.parametrize(("name", "arguments"), RANDOM)
def test_distribution_is_torchs(name, arguments):
    torch.manual_seed(0)
    shape = (200, 300) if name == "sparse_" else (200, 20, 3, 5)
    ours, theirs = (getattr(x, name)(torch.empty(shape), *arguments) for x in (init, torch.nn.init))
    assert stats.ks_2samp(ours.flatten(), theirs.flatten()).pvalue > 1e-5
    assert ours.std().item() == pytest.approx(theirs.std().item(), rel=0.02)


@pytest.mark.parametrize(("name", "arguments"), RANDOM)
def test_seeds_come_from_the_generator(name, arguments):
    def call(**options):
        return getattr(init, name)(torch.nn.Parameter(torch.empty(6, 5)), *arguments, **options)

    torch.manual_seed(1)
    first, second = call(), call()
    assert not torch.equal(first, second)
    torch.manual_seed(1)
    assert torch.equal(call(generator=torch.Generator().manual_seed(1)), first)
    assert torch.equal(call(), first)


@pytest.mark.parametrize(
    ("name", "shape", "arguments"),
    [
        ("eye_", (3, 5), ()),
        ("dirac_", (6, 2, 3, 4), (2,)),
        ("dirac_", (2, 5, 4), ()),
        ("constant_", (3,), (0.1,)),
        ("xavier_normal_", (0, 3), ()),
    ],
)
def test_fixed_values_are_torchs(name, shape, arguments):
    results = (getattr(x, name)(torch.rand(shape), *arguments) for x in (init, torch.nn.init))
    assert torch.equal(*results)


@pytest.mark.parametrize("name", ["normal_", "uniform_"])
def test_complex_tensors_get_torchs_distribution(name):
    torch.manual_seed(0)
    empty = torch.empty(20_000, dtype=torch.complex64)
    ours, theirs = (getattr(x, name)(empty.clone(), 1, 3) for x in (init, torch.nn.init))
    assert stats.ks_2samp(ours.real, theirs.real).pvalue > 1e-5
    assert stats.ks_2samp(ours.imag, theirs.imag).pvalue > 1e-5


def test_a_meta_tensor_is_skipped_and_old_names_warn_as_in_torch():
    assert init.kaiming_normal_(torch.empty(3, 3, device="meta")).is_meta
    with pytest.warns(FutureWarning, match="uniform_"):
        assert (init.uniform(torch.zeros(3), 1, 2) >= 1).all()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: init.kaiming_normal_(torch.empty(3)), "2 or more dimensions"),
        (lambda: init.kaiming_normal_(torch.empty(3, 3), mode="fan_avg"), "mode"),
        (lambda: init.eye_(torch.empty(3, 3, 3)), "2 dimensions"),
        (lambda: init.normal_(torch.empty(3, dtype=torch.half), std=1e9), "overflow"),
    ],
)
def test_a_refused_call_leaves_the_generator_alone(call, message):
    state = torch.get_rng_state()
    with pytest.raises(ValueError, match=message):
        call()
    assert torch.equal(torch.get_rng_state(), state)
