"""Finding the data that ships with the package, reading users' YAML, and writing files whole."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import yaml

from legged_rl.errors import UserError

MAX_YAML_BYTES = 1_000_000
MAX_YAML_VALUES = 100_000


def data_folder(name: str) -> Path:
    """`configs`, `tasks` or `policies`: inside the package in a wheel, beside it in a checkout."""
    package = Path(__file__).parent
    return package / name if (package / name).is_dir() else package.parent / name


def shipped_policies() -> dict[str, Path]:
    return {manifest.parent.name: manifest.parent for manifest in sorted(data_folder("policies").glob("*/policy.json"))}


def read_yaml(path: Path) -> dict[str, Any]:
    """A YAML mapping saved as UTF-8, UTF-16 or Windows-1252, with or without a BOM."""
    if not path.is_file():
        raise UserError(f"no such file: {path}")
    if path.stat().st_size > MAX_YAML_BYTES:
        raise UserError(f"{path} is larger than the limit of {MAX_YAML_BYTES:,} bytes")
    raw = path.read_bytes()
    try:
        text = raw.decode("utf-16" if raw[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig")
    except UnicodeDecodeError:
        text = raw.decode("cp1252", errors="replace")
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


def write_json(path: Path, content: Any) -> None:
    with replacing(path) as partial:
        partial.write_text(json.dumps(content, indent=2, allow_nan=False) + "\n")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a temporary path that takes the place of `path` only once it is written whole."""
    partial = path.with_name(f".{path.name}.partial")
    try:
        yield partial
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
