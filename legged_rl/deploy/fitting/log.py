"""Reading a robot's log: a `record.csv`, or any table with times, joint angles and targets."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np

from legged_rl.deploy.record import joint_columns
from legged_rl.errors import UserError
from legged_rl.settings.files import read_text

MAX_BYTES = 150_000_000  # over ten minutes of `deploy`
SEPARATORS = ",;\t|"
TITLE_LINES = 50  # that may come before the header
MAX_GAP = 0.065  # s between two rows. `deploy` faults on a longer one
MAX_ANGLE = 20.0  # rad. A larger number is in other units
EMPTY = re.compile(r"|nan|n/?a|#n/a|#num!|null|none|-", re.IGNORECASE)


@dataclass(frozen=True)
class Log:
    """A log's columns as arrays [row, ...], with the joints in the robot's order. What the file lacks is None."""

    path: Path
    lines: np.ndarray  # in the file, for messages
    time: np.ndarray
    pos: np.ndarray  # read before the row's targets were sent
    target: np.ndarray  # held until the next row; NaN while the motors are not driven
    kp: np.ndarray | None
    kd: np.ndarray | None
    gravity: np.ndarray | None  # [3], in the body's frame
    gyro: np.ndarray | None  # [3]
    mode: np.ndarray | None

    def stretches(self, modes: Sequence[str] = ()) -> list[slice]:
        """The runs of rows with targets, in those `modes` if any are given. One with a gap is refused."""
        driven = ~np.isnan(self.target).all(1)
        if modes and self.mode is not None:
            driven &= np.isin(self.mode, modes)
        edges = np.flatnonzero(np.diff(driven, prepend=False, append=False))
        stretches = [slice(start, stop) for start, stop in edges.reshape(-1, 2)]
        for rows in stretches:
            self._refuse_gaps(rows)
        return stretches

    def _refuse_gaps(self, rows: slice) -> None:
        lines, steps = self.lines[rows], np.diff(self.time[rows])
        for name in ("time", "pos", "target", "kp", "kd", "gravity", "gyro"):
            values = getattr(self, name)
            if values is not None and not (whole := np.isfinite(values[rows]).reshape(len(lines), -1).all(1)).all():
                raise UserError(f"{self.path} has a gap: line {lines[whole.argmin()]} lacks a number for {name}")
        if (steps <= 0).any():
            raise UserError(f"{self.path}, line {lines[1:][steps <= 0][0]}: time must rise from row to row")
        if len(steps) and np.median(steps) > MAX_GAP:
            raise UserError(
                f"{self.path} has rows {np.median(steps):g} s apart. fit needs time in seconds, and gaps of at most "
                f"{MAX_GAP:g} s"
            )
        if (steps > MAX_GAP).any():
            raise UserError(
                f"{self.path} has a gap of {steps.max():.3g} s before line {lines[1:][steps.argmax()]}, in which the "
                "targets are unknown. Keep the rows on one side of it, or record again"
            )
        if max(np.abs(self.pos[rows]).max(), np.abs(self.target[rows]).max()) > MAX_ANGLE:
            raise UserError(f"{self.path} has angles above {MAX_ANGLE:g}, and fit needs them in radians")


def read_log(path: Path, joints: Sequence[str]) -> Log:
    header, rows = _table(path)
    groups = {name: joint_columns(name, joints) for name in ("pos", "target", "kp", "kd")}
    groups |= {name: [f"{name}_{axis}" for axis in "xyz"] for name in ("gravity", "gyro")} | {"time": ["time"]}
    if missing := [name for key in ("time", "pos", "target") for name in groups[key] if _key(name) not in header]:
        more = f" and {len(missing) - 4} more" if len(missing) > 4 else ""
        raise UserError(f"{path} lacks the columns {', '.join(missing[:4])}{more}, which fit needs for this robot")
    groups = {key: names for key, names in groups.items() if all(_key(name) in header for name in names)}
    names = [name for group in groups.values() for name in group]
    for name in names:
        if header.count(_key(name)) > 1:
            raise UserError(f"{path} has two columns called {name}")
    places, lines, numbers, modes = [header.index(_key(name)) for name in names], [], [], []
    for line, cells in rows:
        if any(cell.strip() for cell in cells[len(header) :]):
            raise UserError(f"{path}, line {line}: there are more values than columns")
        cells += [""] * (len(header) - len(cells))
        try:
            numbers.append(np.array([cells[place] for place in places], float))
        except ValueError:
            if [_key(cell) for cell in cells[: len(header)]] == header:  # two files were joined
                continue
            where = (f"{path}, line {line}: {name}" for name in names)
            numbers.append(np.array(list(map(_number, (cells[place] for place in places), where))))
        lines.append(line)
        modes += [cells[header.index("mode")].strip().lower()] if "mode" in header else []
    if not lines:
        raise UserError(f"{path} has no rows")
    ends = np.cumsum([len(group) for group in groups.values()])
    arrays = dict(zip(groups, np.split(np.array(numbers), ends[:-1], 1), strict=True))
    kp, kd, gravity, gyro = map(arrays.get, ("kp", "kd", "gravity", "gyro"))
    required = np.array(lines), arrays["time"][:, 0], arrays["pos"], arrays["target"]
    return Log(path, *required, kp, kd, gravity, gyro, np.array(modes) if modes else None)


def _table(path: Path) -> tuple[list[str], Iterator[tuple[int, list[str]]]]:
    """The header's keys, and each row that holds anything, with its line. The header is the row that names `time`."""
    text = io.StringIO(read_text(path, MAX_BYTES))
    for number, line in enumerate(islice(text, TITLE_LINES), 1):
        for separator in SEPARATORS:
            header = [_key(cell) for cell in line.split(separator)]
            if "time" in header and any(key.startswith(("pos_", "target_")) for key in header):
                return header, _rows(path, text, separator, number)
    raise UserError(f"{path} lacks the columns that fit needs: no header names time, pos_JOINT and target_JOINT")


def _rows(path: Path, text: io.StringIO, separator: str, skipped: int) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(text, delimiter=separator, skipinitialspace=True)
    try:
        for cells in reader:
            if any(cell.strip() for cell in cells):
                yield skipped + reader.line_num, cells
    except csv.Error as error:
        raise UserError(f"{path}, line {skipped + reader.line_num}: {error}") from None


def _key(name: str) -> str:
    """A column's name without its quotes, its letter case, its unit, or the `_joint` of a joint's name."""
    name = re.sub(r"\s*[(\[](s|rad)[)\]]$", "", name.strip("# \t\n\"'").lower())
    return re.sub(r"[\s-]+", "_", name).removesuffix("_joint")


def _number(cell: str, where: str) -> float:
    """Parses a cell. No column needs a thousands separator, so a comma is a decimal comma."""
    if EMPTY.fullmatch(cell := cell.strip()):
        return np.nan
    try:
        return float(cell.replace(",", ".").replace("\N{MINUS SIGN}", "-"))
    except ValueError:
        raise UserError(f"{where} is {cell[:40]!r}, which is no number") from None
