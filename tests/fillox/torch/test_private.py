"""What fillox.torch._private assumes of torch. Look here first when a new release breaks a test."""

import re
import weakref
from pathlib import Path

import torch
from torch import nn

from fillox.torch import _private
from fillox.torch._private import aten


def test_no_other_file_uses_a_private_name_of_torch():
    private = re.compile(
        r"\b(torch|nn|aten|module|model|operator|tensor)(\.\w+)*\._(?!_|fillox|draw)\w"
    )
    folder = Path(_private.__file__).parent
    files = [*folder.rglob("*.py"), *(folder.parent / "_buffers").glob("*.py")]
    texts = {path.name: path.read_text().replace("fillox.torch", "") for path in files}
    users = [name for name, text in texts.items() if private.search(text)]
    assert users == ["_private.py", "stand_ins.py"]


def test_signatures_tell_what_an_operator_writes():
    assert _private.signature(aten.add_.Tensor)[2:5] == (("self",), frozenset(), ("self",))
    assert _private.signature(aten.add.out)[2:5] == (("out",), {"out"}, ("out",))
    assert _private.signature(aten.reshape.default).is_composite
    assert _private.signature(aten.t.default).is_view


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
