"""Writes one tensor to a .npy or .safetensors file."""

import hashlib
import io
import os
from collections.abc import Callable
from pathlib import Path

import numpy as np

from fillox._files.disk import body_of, finish
from fillox._files.entries import Drawn
from fillox._files.pour import Meter, Progress, pour
from fillox._files.safetensors import SafetensorsFile
from fillox._files.staging import publish, require_replaceable, staging, turn
from fillox.engine.core.dtypes import IN_ML_DTYPES
from fillox.engine.core.stream import Stream


def write_tensor(
    path: Path,
    entry: Drawn,
    root: Stream,
    *,
    force: bool = False,
    threads: int | None = None,
    progress: Progress | None = None,
    committing: Callable[[], object] = lambda: None,
) -> str:
    """Returns the SHA-256 of the tensor's bytes in C order, which is the same in both formats."""
    recipe = SafetensorsFile([entry], root) if path.suffix.lower() == ".safetensors" else None
    header = recipe.header() if recipe else _npy_header(path, entry)
    # A link may well point to a larger disk. Write there.
    target, digest = Path(os.path.realpath(path)), hashlib.sha256()
    with staging(target.parent, len(header) + entry.nbytes, path) as stage:
        with turn(stage):
            require_replaceable([path], force)
        with body_of(stage / target.name, len(header), entry.nbytes) as append:
            pour([(entry, [append, digest.update])], root, threads, Meter(entry.nbytes, progress))
        if recipe:
            recipe.note_digest(entry.key, digest.hexdigest())
            header = recipe.header()
        finish(stage / target.name, header)
        with turn(stage):
            require_replaceable([target], force)
            publish(stage, [target.name], [], committing)
    return digest.hexdigest()


def _npy_header(path: Path, entry: Drawn) -> bytes:
    if path.suffix.lower() != ".npy":
        raise ValueError(f"the output's name must end in .npy or .safetensors, got {path}.")
    if entry.dtype.name in IN_ML_DTYPES:
        raise ValueError(
            f"a .npy file cannot hold {entry.dtype}: it would load as raw bytes. "
            f"Write {path.with_suffix('.safetensors')}, or use float16 or float32."
        )
    header = io.BytesIO()
    fields = {"descr": entry.dtype.str, "fortran_order": False, "shape": entry.shape}
    np.lib.format.write_array_header_1_0(header, fields)
    return header.getvalue()
