"""`metrics.jsonl`: one row an iteration."""

import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from legged_rl.files import named_errors, replacing

Row = dict[str, Any]


class MetricsFile:
    def __init__(self, path: Path) -> None:
        self.path = path

    def __iter__(self) -> Iterator[Row]:
        """Without torn rows. One at a time, since the lists of a long run with many bins take gigabytes."""
        return (row for _, row in self._lines() if row)

    def append(self, row: Row, durably: bool = False) -> None:
        """A checkpoint's row is written `durably`, so that a power cut cannot leave the checkpoint without it."""
        with named_errors(self.path), self.path.open("a", encoding="utf-8") as file:
            file.write(json.dumps(row, separators=(",", ":"), allow_nan=False) + "\n")
            if durably:
                file.flush()
                os.fsync(file.fileno())

    def rewind(self, iteration: int) -> None:
        """Drops torn rows, and those after `iteration`, which a resumed run is about to write again."""
        with replacing(self.path) as partial, partial.open("w", encoding="utf-8") as file:
            file.writelines(line for line, row in self._lines() if row and row["iteration"] <= iteration)

    def _lines(self) -> Iterator[tuple[str, Row | None]]:
        """Without blank lines, or a last line that was cut off."""
        if self.path.exists():
            with self.path.open(encoding="utf-8-sig", errors="replace") as file:
                yield from ((line, _parse(line)) for line in file if line.endswith("\n") and line.strip())


def _parse(line: str) -> Row | None:
    try:
        row = json.loads(line)
    except ValueError:
        return None
    return row if isinstance(row, dict) and isinstance(row.get("iteration"), int) else None
