"""Finding the data that ships with the package, reading users' YAML, and writing files whole."""

import re
from copy import deepcopy
from functools import lru_cache
from pathlib import Path
from typing import Any

import yaml
from charset_normalizer import from_bytes

from legged_rl.errors import UserError

ENCODINGS = ["utf_8", "utf_16", "cp1252"]
MAX_YAML_BYTES = 1_000_000
MAX_YAML_VALUES = 100_000
# To PyYAML, 1e-3 and 1.5e3 are text: it wants a point, and a sign after the e.
EXPONENT = ("tag:yaml.org,2002:float", re.compile(r"[-+]?(\d+\.?\d*|\.\d+)[eE][-+]?\d+$"), list("-+.0123456789"))


def data_folder(name: str) -> Path:
    """The folder `configs`, `tasks` or `policies`. It is inside the package in a wheel, and beside it in a checkout."""
    package = Path(__file__).parents[1]
    return package / name if (package / name).is_dir() else package.parent / name


def shipped_policies() -> dict[str, Path]:
    return {manifest.parent.name: manifest.parent for manifest in sorted(data_folder("policies").glob("*/policy.json"))}


def read_text(path: Path, max_bytes: int) -> str:
    """Reads a user's file, saved as UTF-8, UTF-16 or Windows-1252, with or without a BOM and with any line ends."""
    if not path.is_file():
        raise UserError(f"no such file: {path}")
    if path.stat().st_size > max_bytes:
        raise UserError(f"{path} is larger than the limit of {max_bytes:,} bytes")
    text = from_bytes(path.read_bytes(), threshold=1, cp_isolation=ENCODINGS, preemptive_behaviour=False).best()
    if text is None:
        raise UserError(f"{path} is not text. Save it as UTF-8")
    return str(text).replace("\r\n", "\n").replace("\r", "\n")


def read_yaml(path: Path) -> dict[str, Any]:
    text = read_text(path, MAX_YAML_BYTES)
    try:
        content = deepcopy(_parse_yaml(text))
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


@lru_cache(32)
def _parse_yaml(text: str) -> Any:
    """PyYAML is slow, and one command reads the shipped robots and tasks several times."""
    return yaml.load(text, _Loader)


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
