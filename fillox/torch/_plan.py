"""`record`, `Plan` and `materialize`."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, NoReturn, TypeVar

import torch
from torch import nn

from fillox._buffers.stand_ins import reshard
from fillox._files.checkpoint import write_checkpoint
from fillox._files.entries import Entry
from fillox._untraced import untraced
from fillox.engine.core.checks import as_threads
from fillox.engine.core.stream import Seed, Stream, as_stream
from fillox.torch._names import require_module
from fillox.torch._private import parameters_as_made
from fillox.torch._recording.recording import Recording, record_checked
from fillox.torch._recording.undo import undone_on_error
from fillox.torch._replay.fill_model import give_memory, match, with_skipped_buffers
from fillox.torch._replay.materialize import make_real
from fillox.torch._replay.replay import Replay, as_float_dtype, checked_value, require_sound
from fillox.torch._replay.save import Pourer, configuration, stored_tensors
from fillox.torch._replay.table import table

Model = TypeVar("Model", bound=nn.Module)


class Plan:
    """How a model's constructor gives each tensor its values. `record` makes one; print it."""

    def __init__(self, recording: Recording) -> None:
        self._recording = recording

    def __repr__(self) -> str:
        return table(self._recording)

    def __reduce__(self) -> NoReturn:
        raise TypeError("A Plan cannot be pickled or copied. Call record in each process.")

    @untraced
    def fill(
        self,
        model: Model,
        *,
        seed: Seed,
        device: torch.device | str | int | None = None,
        prefix: str = "",
        allow_uninitialized: bool = False,
        allow_foreign: bool = False,
        threads: int | None = None,
    ) -> Model:
        """Give a model the values of `materialize`, in its own dtypes, and return it.

        The model can be on the meta device, wrapped, sharded with DTensors, or one pipeline stage.
        Each rank fills only what it holds, with no communication.

        Parameters
        ----------
        device : optional
            Where meta tensors get their memory. By default the device of the model's mesh or of
            its real parameters, and otherwise the CPU. Other tensors stay where they are.
        prefix : str
            The name of `model` in the recorded model, if it is a submodule.

        The other arguments are those of `materialize`.
        """
        require_module("model", model)
        if not isinstance(prefix, str):
            raise TypeError(f"prefix must be a str, got {prefix!r}.")
        target, threads = None if device is None else _as_device(device), as_threads(threads)
        recording, prefix = self._recording, prefix.removesuffix(".")
        reshard(model)
        with parameters_as_made(), with_skipped_buffers(recording, model, prefix):
            places = match(recording, model, prefix)
            require_sound(recording, places, allow_uninitialized, allow_foreign)
            values = [
                (slot, checked_value(slot.name, recorded.value, slot.tensor.dtype))
                for recorded, group in places.items()
                for slot in group
            ]
            replay = Replay(recording, seed, threads)
            give_memory(model, places, target)
            replay.write(
                *{id(slot.tensor): (value, slot.tensor) for slot, value in values}.values()
            )
            for recorded, group in places.items():
                replay.write_grad(recorded, group[0].tensor)
        return model

    @untraced
    def save(
        self,
        folder: str | os.PathLike[str],
        *,
        seed: Seed,
        dtype: torch.dtype | str | None = None,
        max_shard_size: int | str = "5GB",
        force: bool = False,
        allow_uninitialized: bool = False,
        allow_foreign: bool = False,
        threads: int | None = None,
    ) -> list[Path]:
        """Write the state dict of `materialize` as safetensors shards, and return their paths.

        It goes piece by piece, so the model need not fit in memory. A transformers model also gets
        its config.json, for `from_pretrained`. `force` replaces an earlier checkpoint. The other
        arguments are those of `materialize`.
        """
        threads = as_threads(threads)
        options: dict[str, Any] = {"max_shard_size": max_shard_size, "force": force}
        with undone_on_error(seed=seed):
            root, entries, files = self._checkpoint(
                seed, dtype, allow_uninitialized, allow_foreign, threads
            )
            return write_checkpoint(folder, entries, root, files=files, threads=threads, **options)

    def _checkpoint(
        self,
        seed: Seed,
        dtype: torch.dtype | str | None = None,
        allow_uninitialized: bool = False,
        allow_foreign: bool = False,
        threads: int | None = None,
    ) -> tuple[Stream, list[Entry], dict[str, bytes]]:
        """What `write_checkpoint` needs: the root stream, the tensors and the other files."""
        recording, chosen = self._recording, as_float_dtype(dtype)
        stored = stored_tensors(recording)
        require_sound(recording, stored.values(), allow_uninitialized, allow_foreign)
        values = {k: checked_value(k, x.value, x.dtype_under(chosen)) for k, x in stored.items()}
        replay = Replay(recording, seed, threads)
        pourer = Pourer(replay.evaluator)
        entries = [pourer.entry(key, value, recording.streams) for key, value in values.items()]
        return replay.root, entries, configuration(recording, chosen)


@untraced
def record(factory: Callable[[], nn.Module]) -> Plan:
    """Run `factory` without storage, and note how it initialises each tensor.

    `factory` must build a new model each time. It is called twice, to show any random generator
    that fillox does not see.
    """
    with undone_on_error(factory), parameters_as_made():
        return Plan(record_checked(factory))


@untraced
def materialize(
    factory: Callable[[], Model],
    *,
    seed: Seed,
    device: torch.device | str | int = "cpu",
    dtype: torch.dtype | str | None = None,
    allow_uninitialized: bool = False,
    allow_foreign: bool = False,
    threads: int | None = None,
) -> Model:
    """The model that `factory` builds, with each tensor drawn from the stream of its name.

    Parameters
    ----------
    factory : callable
        Builds the model, as in `lambda: Model(config)`. See `record`.
    seed : int, Stream or numpy.random.Generator
        As in `fillox.fill`.
    dtype : optional
        For floating parameters. Buffers keep their own.
    allow_uninitialized : bool
        Give zeros to elements that the constructor never writes, in place of an error.
    allow_foreign : bool
        Keep values from a generator other than torch's global one, in place of an error.
    threads : int, optional
        The most CPU threads to use. It never changes a value.
    """
    target, chosen, threads = _as_device(device), as_float_dtype(dtype), as_threads(threads)
    with undone_on_error(factory, seed), parameters_as_made():
        root = as_stream(seed)
        recording = record_checked(factory)
        require_sound(recording, recording.tensors, allow_uninitialized, allow_foreign)
        values = [checked_value(x.name, x.value, x.dtype_under(chosen)) for x in recording.tensors]
        make_real(recording, values, Replay(recording, root, threads), target)
    return recording.model  # type: ignore[return-value]


def _as_device(device: Any) -> torch.device:
    try:
        found = torch.empty(0, device=device).device
    except (AssertionError, ImportError, RuntimeError, TypeError) as error:
        reason = str(error).partition("\n")[0]
        raise ValueError(f"device {device!r} cannot be used: {reason}") from None
    if found.type == "meta":
        raise ValueError("device must have memory, got meta. For a plan without any, use record.")
    return found
