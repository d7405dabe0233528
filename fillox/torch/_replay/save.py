"""A recorded model as the tensors and files of a checkpoint."""

import copy
import sys
from collections.abc import Callable
from typing import Any

import torch

from fillox._buffers.tensor import numpy_dtype
from fillox._files.entries import Computed, Drawn, Entry
from fillox.engine.core.dtypes import Array, DType
from fillox.engine.core.part import Part
from fillox.engine.elementwise.constant import Constant
from fillox.torch import _private
from fillox.torch._graph.draws import DRAWN_DTYPES
from fillox.torch._graph.evaluate import Evaluator
from fillox.torch._graph.region import positions_of
from fillox.torch._graph.survey import survivors
from fillox.torch._graph.values import Draw, Filled, Value
from fillox.torch._names import unwrapped
from fillox.torch._recording.lazy import value_of
from fillox.torch._recording.recorded import Recorded
from fillox.torch._recording.recorder import Recorder
from fillox.torch._recording.recording import Recording

_STORED_DTYPES: dict[torch.dtype, DType] = {
    dtype: numpy_dtype(dtype)
    for dtype in (*DRAWN_DTYPES, torch.complex64, torch.float8_e4m3fn, torch.float8_e5m2)
}


def stored_tensors(recording: Recording) -> dict[str, Recorded]:
    """The model's state dict, with each tie once."""
    if recording.is_extension:
        raise ValueError(
            "A plan that extends a model from outside cannot be saved. Call materialize, and save "
            "the model that it returns."
        )
    model = unwrapped(recording.model)
    with torch.random.fork_rng(devices=[]), Recorder():
        state = model.state_dict(keep_vars=True)
    by_identity = {id(recorded.tensor): recorded for recorded in recording.tensors}
    stored = {}
    for key, tensor in state.items():
        if not isinstance(tensor, torch.Tensor):
            raise TypeError(f"{key} in the state dict is not a tensor, so cannot be saved.")
        key = ".".join(step for step in key.split(".") if step not in _private.WRAPPER_CHILDREN)
        # A state dict hook can return tensors of its own.
        stored[key] = by_identity.get(id(tensor)) or _made_by_hook(key, tensor)
    if _is_transformers(model):
        # from_pretrained restores only the ties that the model declares.
        ties: Any = model.all_tied_weights_keys
        return {key: x for key, x in stored.items() if stored.get(ties.get(key)) is not x}
    first_keys = {recorded: key for key, recorded in reversed(stored.items())}
    return {key: recorded for key, recorded in stored.items() if first_keys[recorded] == key}


def _made_by_hook(key: str, tensor: torch.Tensor) -> Recorded:
    value = value_of(tensor)
    kind = "parameter" if tensor.requires_grad else "buffer"
    return Recorded([key], kind, tensor, value, survivors(value))


class Pourer:
    """Writes computed tensors, and keeps the shared work of the latest one only."""

    def __init__(self, new_evaluator: Callable[[], Evaluator]) -> None:
        self._new_evaluator = new_evaluator
        self._value: Value | None = None

    def entry(self, key: str, value: Value, streams: dict[int, str]) -> Entry:
        if value.dtype not in _STORED_DTYPES:
            raise TypeError(
                f"{key} is {value.dtype}, which cannot be saved. Convert it in the factory."
            )
        slot = key, value.shape, _STORED_DTYPES[value.dtype]
        if isinstance(value, Draw):
            return Drawn(*slot, value.rule, streams[value.ticket])
        # A Constant cannot be NaN.
        if (
            isinstance(value, Filled)
            and value.dtype in DRAWN_DTYPES
            and value.number == value.number
        ):
            return Drawn(*slot, Constant(value.number.real), key)
        return Computed(*slot, lambda out, part: self._write(value, out, part))

    def _write(self, value: Value, out: Array, part: Part) -> None:
        if value is not self._value:
            self._value, self._evaluator = value, self._new_evaluator()
        taken = self._evaluator.take(value, positions_of(part))
        raw = taken.contiguous().view(torch.uint8).numpy()
        out[...] = raw.view(out.dtype).reshape(part.shape)


def configuration(recording: Recording, dtype: torch.dtype | None) -> dict[str, bytes]:
    """The files besides the weights that `from_pretrained` reads, for a transformers model."""
    model: Any = unwrapped(recording.model)
    if not _is_transformers(model):
        return {}
    config = copy.deepcopy(model.config)
    config.architectures, config.dtype = [type(model).__name__], dtype or model.dtype
    for name in config.sub_configs if dtype else ():
        if getattr(config, name) is not None:
            getattr(config, name).dtype = dtype
    files = {"config.json": config.to_json_string()}
    if model.can_generate():
        files["generation_config.json"] = model.generation_config.to_json_string()
    return {name: text.encode() for name, text in files.items()}


def _is_transformers(model: object) -> bool:
    base = getattr(sys.modules.get("transformers.modeling_utils"), "PreTrainedModel", ())
    return isinstance(model, base)
