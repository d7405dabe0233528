"""`record`, `Plan` and `materialize`."""

import os
from collections.abc import Callable, Iterable, Mapping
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
from fillox.torch._recording.recording import Recording, record_apart, record_checked
from fillox.torch._recording.undo import undone_on_error
from fillox.torch._replay.fill_model import give_memory, with_skipped_buffers
from fillox.torch._replay.matching import Request, match, without_outside
from fillox.torch._replay.materialize import changes, make_real
from fillox.torch._replay.ranks import check_shares, warn_of_marked_shards
from fillox.torch._replay.replay import Output, Replay, as_float_dtype, checked_value, require_sound
from fillox.torch._replay.save import Pourer, configuration, stored_tensors
from fillox.torch._replay.table import Planned, planned, table

Model = TypeVar("Model", bound=nn.Module)


class Plan:
    """How a model's constructor gives each tensor its values. `record` makes one; print it."""

    def __init__(self, recording: Recording) -> None:
        self._recording = recording

    def __repr__(self) -> str:
        return table(self._recording)

    @property
    def tensors(self) -> dict[str, Planned]:
        """For each name, ties included, a named tuple of `shape`, `dtype`, `rule` and `status`.

        The rule is None unless the tensor is one plain draw or a constant. The status is
        "reproducible", "evaluated by torch", "from outside the factory", "never initialised" or
        "drawn from a foreign generator".
        """
        return planned(self._recording)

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
        only: str | Iterable[str] | None = None,
        parts: Mapping[str, Any] | None = None,
        rename: Callable[[str], str] | None = None,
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
        only : list of str, optional
            The model's names, or `fnmatch` patterns, of the tensors to fill. The others are left
            untouched, and need not be in the plan.
        parts : dict, optional
            For a name or a pattern, the `index` in the plan's tensor of the model's plain shard.
        rename : callable, optional
            Gives the plan's name, less `prefix`, for each of the model's.

        The other arguments are those of `materialize`.
        """
        require_module("model", model)
        recording, request = self._recording, Request(prefix, only, parts, rename)
        target, threads = None if device is None else _as_device(device), as_threads(threads)
        reshard(model)
        with parameters_as_made(), with_skipped_buffers(recording, model, request):
            places = match(recording, model, request)
            require_sound(recording, places, allow_uninitialized, allow_foreign)
            check_shares(recording, model, request, places)
            places = without_outside(places)
            values = [
                (checked_value(x.slot.name, contents, x.slot.tensor.dtype), x)
                for recorded, group in places.items()
                for contents in [recorded.contents()]
                for x in group
            ]
            with undone_on_error(seed=seed):
                replay = Replay(recording, seed, threads)
            give_memory(model, places, target)
            outputs = {id(x.slot.tensor): Output(v, x.slot.tensor, x.part) for v, x in values}
            replay.write(*outputs.values())
            for recorded, group in places.items():
                for slot, part in group:
                    replay.write_grad(recorded, slot.tensor, part)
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
        values = {
            k: checked_value(k, x.contents(), x.dtype_under(chosen)) for k, x in stored.items()
        }
        replay = Replay(recording, seed, threads)
        pourer = Pourer(replay.evaluator)
        entries = [pourer.entry(key, value, recording.streams) for key, value in values.items()]
        return replay.root, entries, configuration(recording, chosen)


@untraced
def record(factory: Callable[[], nn.Module]) -> Plan:
    """Run `factory` without storage, and note how it initialises each tensor.

    `factory` builds a new model, or puts tensors into an existing one, which is then put back as it
    was. It is called twice, to show any random generator that fillox does not see.
    """
    with undone_on_error(factory) as before, parameters_as_made():
        return Plan(record_apart(factory, before))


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
        Builds the model, as in `lambda: Model(config)`, or extends an existing one in place, as
        in `lambda: get_peft_model(loaded, config)`. It is called twice.
    seed : int, Stream or numpy.random.Generator
        As in `fillox.fill`.
    dtype : optional
        For floating parameters. Buffers, and a model that the factory extends, keep their own.
    allow_uninitialized : bool
        Give zeros to elements that the constructor never writes, in place of an error.
    allow_foreign : bool
        Keep values from a generator other than torch's global one, in place of an error.
    threads : int, optional
        The most CPU threads to use. It never changes a value.
    """
    target, chosen, threads = _as_device(device), as_float_dtype(dtype), as_threads(threads)
    with undone_on_error(factory, seed) as before, parameters_as_made():
        root = as_stream(seed)
        recording = record_checked(factory, before)
        require_sound(recording, recording.tensors, allow_uninitialized, allow_foreign)
        warn_of_marked_shards((x.name, x.tensor) for x in recording.tensors if x.is_random)
        pairs = changes(recording, chosen, target)
        make_real(recording, pairs, Replay(recording, root, threads), target)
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
