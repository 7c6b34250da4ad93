"""Finding the data that ships with the package, reading users' YAML, and writing files whole."""

import json
import os
import re
import shutil
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import yaml

from legged_rl.errors import UserError

MAX_YAML_BYTES = 1_000_000
MAX_YAML_VALUES = 100_000
# To PyYAML, 1e-3 and 1.5e3 are text: it wants a point, and a sign after the e.
EXPONENT = ("tag:yaml.org,2002:float", re.compile(r"[-+]?(\d+\.?\d*|\.\d+)[eE][-+]?\d+$"), list("-+.0123456789"))


def data_folder(name: str) -> Path:
    """`configs`, `tasks` or `policies`: inside the package in a wheel, beside it in a checkout."""
    package = Path(__file__).parent
    return package / name if (package / name).is_dir() else package.parent / name


def shipped_policies() -> dict[str, Path]:
    return {manifest.parent.name: manifest.parent for manifest in sorted(data_folder("policies").glob("*/policy.json"))}


def read_text(path: Path, max_bytes: int) -> str:
    """Saved as UTF-8, UTF-16 or Windows-1252, with or without a BOM, and with any line ends."""
    if not path.is_file():
        raise UserError(f"no such file: {path}")
    if path.stat().st_size > max_bytes:
        raise UserError(f"{path} is larger than the limit of {max_bytes:,} bytes")
    raw = path.read_bytes()
    try:
        text = raw.decode("utf-16" if raw[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig")
    except UnicodeDecodeError:
        text = raw.decode("cp1252", errors="replace")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def read_yaml(path: Path) -> dict[str, Any]:
    text = read_text(path, MAX_YAML_BYTES)
    try:
        content = yaml.load(text, _Loader)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise UserError(f"{path}{line}: {error.problem}") from None
    except (yaml.YAMLError, RecursionError, ValueError):
        raise UserError(f"{path} is not YAML that can be read") from None
    if not isinstance(content, dict):
        raise UserError(f"{path} must hold a mapping of keys to values")
    values: list[Any] = [content]
    for value in values:  # aliases let a small file stand for a huge or endless one
        if isinstance(value, dict | list):
            values.extend(value.values() if isinstance(value, dict) else value)
        if len(values) > MAX_YAML_VALUES:
            raise UserError(f"{path} expands to more than the limit of {MAX_YAML_VALUES:,} values")
    return content


class _Loader(yaml.SafeLoader):
    """Refuses a repeated key, whose first value YAML would drop in silence."""

    def compose_mapping_node(self, anchor: Any) -> yaml.MappingNode:
        node = super().compose_mapping_node(anchor)
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                raise yaml.MarkedYAMLError(problem=f"'{key.value}' is given twice", problem_mark=key.start_mark)
            seen.add(str(key.value))
        return node


_Loader.add_implicit_resolver(*EXPONENT)


def dump_yaml(content: dict[str, Any], inline: bool = True) -> str:
    """Lists of plain values go on one line, and so do such mappings if `inline`. Text with several lines keeps them."""

    class Dumper(yaml.SafeDumper):
        def represent_scalar(self, tag: str, value: Any, style: str | None = None) -> yaml.ScalarNode:
            return super().represent_scalar(tag, value, "|" if "\n" in value else style)

        def represent_mapping(self, tag: str, mapping: Any, flow_style: bool | None = None) -> yaml.MappingNode:
            return super().represent_mapping(tag, mapping, None if inline else False)

    Dumper.add_implicit_resolver(*EXPONENT)  # so that text which looks like one is quoted
    return yaml.dump(content, Dumper=Dumper, sort_keys=False, default_flow_style=None, allow_unicode=True, width=120)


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
