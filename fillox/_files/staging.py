"""Outputs are written in a hidden folder, then renamed, so that no failure harms an old one."""

import errno
import os
import shutil
import sys
import time
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from rich.filesize import decimal

_PARTIAL = ".fillox-partial-"
_REPLACED = ".fillox-replaced-"
_TURN = ".fillox-turn"
_PATIENCE = 60.0
"""Seconds to wait for a turn, which lasts only a few renames."""


def require_replaceable(paths: Sequence[Path], force: bool) -> None:
    for path in paths:
        if path.exists() and not path.is_file():
            raise ValueError(f"{path} is not a regular file. Choose another output.")
        if os.path.lexists(path) and not force:
            raise FileExistsError(
                f"{path} already exists. To replace it, pass --force (force=True in Python)."
            )


@contextmanager
def staging(folder: Path, size: int, output: Path) -> Iterator[Path]:
    """A hidden folder with room for `size` bytes, inside `folder`, which is made if need be."""
    missing = [path for path in (folder, *folder.parents) if not path.exists()]
    with ExitStack() as cleanup:
        try:
            for path in reversed(missing):
                path.mkdir(exist_ok=True)
                cleanup.callback(_remove_if_empty, path)
            _sweep(folder)
            if size > (free := shutil.disk_usage(folder).free):
                raise OSError(errno.ENOSPC, f"needs {decimal(size)}, but {decimal(free)} is free")
            # Not mkdtemp, whose owner-only permissions the files would keep on Windows.
            cleanup.callback(_remove, stage := folder / f"{_PARTIAL}{_unique()}")
            stage.mkdir()
            # The name changes once it is locked, or another run's sweep could come in between.
            if _lock(stage, cleanup):
                cleanup.callback(_remove, locked := Path(f"{stage}.locked"))
                stage = stage.rename(locked)
            yield stage
        except OSError as error:
            if not error.errno:
                raise
            # Users know the output's name, and not the hidden one.
            raise OSError(error.errno, error.strerror, str(output)) from None


@contextmanager
def turn(stage: Path) -> Iterator[None]:
    """Meanwhile no other run looks at, or replaces, the files beside this stage.

    Making a folder is the one lock that every system and file system has.
    """
    marker, deadline = stage.with_name(_TURN), time.monotonic() + _PATIENCE
    while True:
        with suppress(FileExistsError):
            marker.mkdir()
            break
        if time.monotonic() > deadline:
            raise TimeoutError(
                f"another run is writing to {stage.parent}. If there is none, remove {marker}."
            )
        time.sleep(0.01)
    try:
        yield
    finally:
        _remove_if_empty(marker)


def publish(
    stage: Path, names: Sequence[str], old: Sequence[Path], committing: Callable[[], object]
) -> None:
    """In its `turn`, swap the `old` files beside a stage for the staged `names`.

    The first of `old` and the last of `names` must be those that a loader opens first. Then no
    mixture of the two can ever load. `committing` is called before the first is touched.
    """
    folder = stage.parent
    moves = [(stage / name, folder / name) for name in names]
    for new, target in moves:
        if target.exists():
            shutil.copymode(target, new)
    committing()
    if len(moves) == 1 and set(old) <= {moves[0][1]}:
        Path.replace(*moves[0])
    else:
        aside = folder / f"{_REPLACED}{_unique()}"
        try:
            aside.mkdir()
            # Only once the new files are in do the old ones join the stage, to be removed with it.
            away = [(path, aside / path.name) for path in old]
            _move_all_or_none([*away, *moves, (aside, stage / aside.name)])
        finally:
            _remove_if_empty(aside)
    if sys.platform != "win32":
        # Some network file systems cannot sync a folder.
        with suppress(OSError), ExitStack() as cleanup:
            os.fsync(_open_folder(folder, cleanup))


def _move_all_or_none(moves: Sequence[tuple[Path, Path]]) -> None:
    begun = []
    try:
        for source, target in moves:
            begun.append((source, target))
            source.replace(target)
    except BaseException:
        for source, target in reversed(begun):
            if not os.path.lexists(source):
                target.replace(source)
        raise


def _sweep(folder: Path) -> None:
    """Remove what killed runs left behind. A live run holds a lock on its own."""
    for path in folder.glob(f"{_PARTIAL}*.locked"):
        with ExitStack() as cleanup:
            if _lock(path, cleanup):
                shutil.rmtree(path, ignore_errors=True)
    if (folder / _TURN).exists() and not any(folder.glob(f"{_PARTIAL}*")):
        _remove_if_empty(folder / _TURN)


def _unique() -> str:
    return uuid.uuid4().hex[:12]


def _remove(stage: Path) -> None:
    try:
        shutil.rmtree(stage, ignore_errors=True)
    finally:
        # Again, if Ctrl-C cut that short.
        shutil.rmtree(stage, ignore_errors=True)


def _lock(folder: Path, cleanup: ExitStack) -> bool:
    if sys.platform != "win32":
        import fcntl

        with suppress(OSError):
            fcntl.flock(_open_folder(folder, cleanup), fcntl.LOCK_EX | fcntl.LOCK_NB)
            return True
    return False


def _open_folder(folder: Path, cleanup: ExitStack) -> int:
    descriptor = os.open(folder, os.O_RDONLY)
    cleanup.callback(os.close, descriptor)
    return descriptor


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()
