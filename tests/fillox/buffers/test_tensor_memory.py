"""Tensors whose memory is not simply there."""

import pytest
import torch

import fillox as fx


def fill(tensor):
    return fx.fill(tensor, fx.Normal(), seed=0)


@pytest.mark.parametrize("transform", [torch.func.functionalize, torch.func.vmap])
def test_a_tensor_under_a_functional_transform_is_refused(transform):
    with pytest.raises(TypeError, match="no memory of its own"):
        transform(lambda x: fill(x[4:]))(torch.zeros(8, 8))


def test_a_tensor_whose_storage_has_shrunk_is_refused():
    tensor = torch.zeros(100)
    tensor.untyped_storage().resize_(396)
    with pytest.raises(ValueError, match="storage has been freed"):
        fill(tensor)


def test_fill_works_inside_a_compiled_function():
    compiled = torch.compile(lambda x: fill(x) + 1, backend="eager")
    assert torch.equal(compiled(torch.zeros(3)), fill(torch.zeros(3)) + 1)
