"""What fillox.torch._private assumes of torch. Look here first when a new release breaks a test."""

import re
import weakref
from pathlib import Path

import pytest
import torch
from torch import nn

from fillox.torch import _private
from fillox.torch._private import aten


def test_no_other_file_uses_a_private_name_of_torch():
    private = re.compile(r"\b(torch|nn|aten|module|model|operator|tensor)(\.\w+)*\._(?!_|fillox)\w")
    folder = Path(_private.__file__).parent
    files = [*folder.glob("*.py"), *(folder.parent / "_buffers").glob("*.py")]
    texts = {path.name: path.read_text().replace("fillox.torch", "") for path in files}
    assert [name for name, text in texts.items() if private.search(text)] == ["_private.py"]


@pytest.mark.parametrize(
    ("call", "code", "wanted"),
    [
        (lambda x: nn.init.trunc_normal_(x, 1, 2, 3, 4), "TRUNC_NORMAL", {"std": 2, "b": 4}),
        (lambda x: nn.init.orthogonal_(x, 3), "ORTHOGONAL", {"gain": 3}),
        (lambda x: nn.init.sparse_(x, 0.5), "SPARSE", {"sparsity": 0.5, "std": 0.01}),
    ],
)
def test_initialisers_ask_whether_a_tensor_is_meta_before_they_write(call, code, wanted):
    seen = []

    class Spy(torch.Tensor):
        @property
        def is_meta(self):
            seen.append(_private.caller())
            return True

    assert not call(torch.zeros(2, 2).as_subclass(Spy)).any()
    [(caller, variables)] = seen
    assert caller is getattr(_private, code)
    assert {name: variables[name] for name in wanted} == wanted


def test_signatures_tell_what_an_operator_writes():
    assert _private.signature(aten.add_.Tensor)[2:5] == (("self",), frozenset(), ("self",))
    assert _private.signature(aten.add.out)[2:5] == (("out",), {"out"}, ("out",))
    assert _private.signature(aten.reshape.default).is_composite
    assert _private.is_view(aten.t.default)


def test_a_tensor_without_storage_turns_real_in_place():
    tensor = Refusing.like(torch.empty(2, device="meta"))
    reference = weakref.ref(tensor)
    tensor.turn_into(torch.ones(2), nn.Parameter)
    assert type(reference()) is nn.Parameter
    assert (reference() + 1).tolist() == [2, 2]


class Refusing(_private.Storageless):
    @classmethod
    def __torch_dispatch__(cls, *_):
        return NotImplemented
