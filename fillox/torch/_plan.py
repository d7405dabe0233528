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
    """How a model's constructor gives each tensor its values. `record` makes one; print it.

    Examples
    --------
    >>> from torch import nn
    >>> print(fx.torch.record(lambda: nn.Embedding(8, 4)))
    tensor  shape   dtype    rule                       status
    weight  (8, 4)  float32  Normal(mean=0.0, std=1.0)  reproducible
    """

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

        Examples
        --------
        >>> from torch import nn
        >>> weight = fx.torch.record(lambda: nn.Embedding(8, 4)).tensors["weight"]
        >>> weight.rule, weight.status
        (Normal(mean=0.0, std=1.0), 'reproducible')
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

        Each rank fills only what it holds, with no communication.

        Parameters
        ----------
        model : torch.nn.Module
            It can be on the meta device, wrapped, sharded with DTensors, or one pipeline stage.
        seed, allow_uninitialized, allow_foreign, threads
            As in `materialize`.
        device : optional
            Where meta tensors get their memory. By default the device of the model's mesh or of
            its real parameters, and otherwise the CPU. Other tensors stay where they are.
        prefix : str
            The name of `model` in the recorded model, if it is a submodule.
        only : str or list of str, optional
            The model's names, or `fnmatch` patterns, of the tensors to fill. The others are left
            untouched, and need not be in the plan.
        parts : dict, optional
            For a name or a pattern, the `index` in the plan's tensor of the model's plain shard.
        rename : callable, optional
            Gives the plan's name, less `prefix`, for each of the model's.

        Examples
        --------
        >>> from torch import nn
        >>> plan = fx.torch.record(lambda: nn.Linear(4, 8))
        >>> whole = plan.fill(nn.Linear(4, 8, device="meta"), seed=0)
        >>> half = plan.fill(nn.Linear(4, 4, device="meta"), seed=0, parts={"*": np.s_[4:]})
        >>> half.weight.equal(whole.weight[4:])
        True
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
        max_shard_size: float | str = "5GB",
        force: bool = False,
        allow_uninitialized: bool = False,
        allow_foreign: bool = False,
        threads: int | None = None,
    ) -> list[Path]:
        """Write the state dict of `materialize` as safetensors shards, and return their paths.

        It goes piece by piece, so the model need not fit in memory. A transformers model also gets
        its config.json, for `from_pretrained`.

        Parameters
        ----------
        folder : str or path
            Where the files go. It is made if need be.
        seed, dtype, allow_uninitialized, allow_foreign, threads
            As in `materialize`.
        max_shard_size : int or str
            The most bytes of tensors in a file, as in 4096, "5GB" or "2GiB". A larger tensor gets a
            file to itself.
        force : bool
            Replace an earlier checkpoint, in place of an error.

        Examples
        --------
        >>> from tempfile import TemporaryDirectory
        >>> from torch import nn
        >>> plan = fx.torch.record(lambda: nn.Linear(4, 8))
        >>> with TemporaryDirectory() as folder:
        ...     [path.name for path in plan.save(folder, seed=0, max_shard_size=128)]
        ['model-00001-of-00002.safetensors', 'model-00002-of-00002.safetensors']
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

    Parameters
    ----------
    factory : callable
        Builds a new model, or puts tensors into an existing one, which is then put back as it was.
        It is called twice, to show any random generator that fillox does not see.

    Returns
    -------
    Plan
        It fills models and writes checkpoints, under any seed.

    Examples
    --------
    >>> from torch import nn
    >>> plan = fx.torch.record(lambda: nn.Linear(2**20, 2**20))  # 4 TiB, if it were built
    >>> plan.tensors["bias"].rule == fx.bias_uniform(2**20)
    True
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
    seed : int, Stream, numpy.random.SeedSequence or numpy.random.Generator
        As in `fillox.fill`. torch's global generator is neither read nor advanced.
    device : torch.device, str or int
        Where the new tensors go, whichever device the factory names.
    dtype : optional
        For floating parameters. Buffers, and a model that the factory extends, keep their own.
    allow_uninitialized : bool
        Give zeros to elements that the constructor never writes, in place of an error.
    allow_foreign : bool
        Keep values from a generator other than torch's global one, and trainable parameters from
        outside the factory, in place of an error.
    threads : int, optional
        The most CPU threads to use. It never changes a value.

    Examples
    --------
    >>> from torch import nn
    >>> model = fx.torch.materialize(lambda: nn.Embedding(8, 4), seed=42)
    >>> model.weight.tolist() == fx.sample((8, 4), fx.Normal(), seed=42, name="weight").tolist()
    True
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
