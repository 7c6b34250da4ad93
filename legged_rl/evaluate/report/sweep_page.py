"""A sweep's runs, grouped over their seeds: the table of means and spreads, its CSV file, and curves with bands."""

import csv
import json
import statistics
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from legged_rl.evaluate.headings import Score, sections
from legged_rl.evaluate.report import charts
from legged_rl.evaluate.report.history import read_history
from legged_rl.evaluate.report.page import render
from legged_rl.evaluate.table import MISSING, Cell, is_shown, marked
from legged_rl.run.atomic import replacing
from legged_rl.run.folder import RunFolder

MAX_SHOWN = 10  # groups, on the page and in the curves: as many as there are colours
FORMULA_SIGNS = ("=", "+", "-", "@", "\t", "\r")  # a spreadsheet runs a cell that begins with one


class Spread(NamedTuple):
    runs: int
    mean: float
    std: float | None  # the sample's, which takes two runs

    @staticmethod
    def of(values: Iterable[float | None]) -> "Spread | None":
        if not (known := [value for value in values if value is not None]):
            return None
        return Spread(len(known), statistics.fmean(known), statistics.stdev(known) if len(known) > 1 else None)

    def text(self, form: str) -> str:
        return form.format(self.mean) + ("" if self.std is None else f" ± {form.format(self.std)}")


def read_results(run: Path) -> dict[str, Any] | None:
    return json.loads((run / "eval.json").read_bytes()) if (run / "eval.json").is_file() else None


def write_sweep_report(groups: dict[str, list[Path]], out: Path) -> list[Path]:
    """Writes the sweep's files, and returns their paths. `groups` maps settings to the folders of the finished runs."""
    table: dict[str, dict[str, dict[str, list[Score]]]] = {}  # heading -> case -> group -> each run's
    for label, runs in groups.items():
        for results in filter(None, map(read_results, runs)):
            for heading, cases in sections(results).items():
                for case, score in cases.items():
                    table.setdefault(heading, {}).setdefault(case, {}).setdefault(label, []).append(score)
    written, shown = [out / "sweep.csv", out / "sweep.html"], list(groups)[:MAX_SHOWN]
    _write_csv(table, out / "sweep.csv")
    histories = {label: list(filter(None, (read_history(RunFolder(run)) for run in groups[label]))) for label in shown}
    if histories := {label: runs for label, runs in histories.items() if runs}:
        written.append(out / "curves.pdf")
        with replacing(written[-1]) as partial:
            partial.write_bytes(charts.picture(charts.draw_curves, charts.WIDE, "pdf", histories))
    rows = {
        heading: {
            case: _cells([by_group.get(label, []) for label in shown], [len(groups[label]) for label in shown])
            for case, by_group in cases.items()
            if any(is_shown(score) for scores in by_group.values() for score in scores)
        }
        for heading, cases in table.items()
    }
    parts = {"title": out.resolve().name, "groups": groups, "shown": shown, "rows": rows}
    render("sweep.html", parts | {"curves": histories and charts.learning_curves(histories)}, out / "sweep.html")
    return written


def _cells(columns: Sequence[list[Score]], sizes: Sequence[int]) -> list[Cell]:
    """Formats one row of means. A mean of fewer runs than its group has says so."""
    means, texts = [], []
    for scores, size in zip(columns, sizes, strict=True):
        if not (spread := Spread.of(score.value for score in scores)):
            means.append(MISSING)
            texts.append("-")
            continue
        counts = len({score.trials for score in scores}) == 1 and scores[0].trials
        form = "{:.1f}" if scores[0].trials else scores[0].form
        means.append(scores[0]._replace(value=spread.mean, form=form))
        fewer = f" ({spread.runs} of {size} runs)" * (spread.runs < size)
        texts.append(spread.text(form) + f" of {counts}" * bool(counts) + fewer)
    return [Cell(text, cell.best) for text, cell in zip(texts, marked(means), strict=True)]


def _write_csv(table: dict[str, dict[str, dict[str, list[Score]]]], path: Path) -> None:
    with replacing(path) as partial, partial.open("w", encoding="utf-8-sig", errors="replace", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["settings", "score", "case", *Spread._fields])
        for heading, cases in table.items():
            for case, groups in cases.items():
                for label, scores in groups.items():
                    if spread := Spread.of(score.value for score in scores):
                        words = ["'" * text.startswith(FORMULA_SIGNS) + text for text in (label, heading, case)]
                        writer.writerow([*words, spread.runs, *("" if x is None else f"{x:.6g}" for x in spread[1:])])
