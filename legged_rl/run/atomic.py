"""Writing files and folders atomically, so that a crash or a full disk leaves the old version or the new one."""

import json
import os
import shutil
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any


def write_json(path: Path, content: Any) -> None:
    with replacing(path) as partial:
        partial.write_text(json.dumps(content, indent=2, allow_nan=False) + "\n")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a temporary path that takes the place of `path` only once it is whole, and on the disk."""
    partial = path.with_name(f".{path.name}.partial")
    try:
        with named_errors(path):
            yield partial
            _sync(partial)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
    with suppress(OSError):  # not every file system can sync a folder
        _sync(path.parent)


@contextmanager
def replacing_folder(folder: Path, outdated: Collection[str]) -> Iterator[Path]:
    """Yields an empty folder that takes the place of `folder` only once it is whole, and on the disk.

    Whatever else the old one held moves into the new one, unless it is `outdated`.
    """
    folder = folder.resolve()
    partial, old = (folder.with_name(f".{folder.name}.{kind}") for kind in ("partial", "old"))
    if old.exists() and not folder.exists():  # a kill came between the two renames
        old.rename(folder)
    _empty_into(old, folder, outdated)
    # A folder that is empty stays where it is, since it may be a mount point or a shell's current folder.
    in_place = folder.is_dir() and not any(folder.iterdir())
    partial = folder / partial.name if in_place else partial
    shutil.rmtree(partial, ignore_errors=True)
    try:
        partial.mkdir(parents=True)
        with named_errors(folder):
            yield partial
            for file in partial.iterdir():
                _sync(file)
        if in_place:
            _empty_into(partial, folder, ())
        else:
            if folder.exists():
                folder.rename(old)
            partial.rename(folder)
    finally:
        if old.exists() and not folder.exists():
            old.rename(folder)
        shutil.rmtree(partial, ignore_errors=True)
    with suppress(OSError):
        _sync(folder.parent)
    _empty_into(old, folder, outdated)


def _empty_into(source: Path, target: Path, outdated: Collection[str]) -> None:
    if source.exists():
        for entry in source.iterdir():
            if entry.name not in outdated:
                entry.replace(target / entry.name)
        shutil.rmtree(source)


@contextmanager
def named_errors(path: Path) -> Iterator[None]:
    """The error of a write that finds the disk full names no file by itself."""
    try:
        yield
    except OSError as error:
        error.filename = error.filename or str(path)
        raise


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY if path.is_dir() else os.O_RDWR)  # Windows syncs only what it may write
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
