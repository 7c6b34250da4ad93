"""Results side by side, with the best of each row marked, for the terminal and the report."""

from typing import Any, NamedTuple

from rich import box
from rich.table import Column, Table
from rich.text import Text

from legged_rl.evaluate.headings import NEITHER, Score, sections

Columns = dict[str, dict[str, Any]]  # each policy's results, by its name
MISSING = Score(None, "", NEITHER)


class Cell(NamedTuple):
    text: str
    best: bool


def score_rows(columns: Columns) -> dict[str, dict[str, list[Cell]]]:
    """Heading -> case -> a cell for each column."""
    rows: dict[str, dict[str, list[Score]]] = {}
    for column, results in enumerate(columns.values()):
        for heading, cases in sections(results).items():
            for case, score in cases.items():
                rows.setdefault(heading, {}).setdefault(case, [MISSING] * len(columns))[column] = score
    return {
        heading: {case: marked(row) for case, row in cases.items() if any(is_shown(score) for score in row)}
        for heading, cases in rows.items()
    }


def marked(row: list[Score]) -> list[Cell]:
    """The best is marked only where another is worse, as they are printed. A count is taken as a share."""
    merits = {score.text: score.better * score.value / (score.trials or 1) for score in row if score.value is not None}
    best = max(merits.values(), default=0)
    contested = any(merit < best for merit in merits.values())
    return [Cell(score.text, contested and merits.get(score.text) == best) for score in row]


def comparison_summary(columns: Columns) -> list[str]:
    """Whole sentences: how often each policy is the best, and under which headings it leads."""
    if len(columns) < 2:
        return []
    rows = score_rows(columns)
    wins = {
        heading: [sum(row[place].best for row in cases.values()) for place in range(len(columns))]
        for heading, cases in rows.items()
    }
    differing = sum(any(cell.best for cell in row) for cases in rows.values() for row in cases.values())
    if not differing:
        return ["No score tells them apart."]
    lines = []
    for place, name in enumerate(columns):
        leads = [
            heading for heading, counts in wins.items() if counts[place] > max(counts[:place] + counts[place + 1 :])
        ]
        count = sum(counts[place] for counts in wins.values())
        leads = [heading[0].lower() + heading[1:].partition(",")[0] for heading in leads]  # without the units
        ahead = f" It leads in: {', '.join(leads)}." if leads else ""
        lines.append(f"{name} is best in {count} of the {differing} scores that differ.{ahead}")
    return lines


def score_title(columns: Columns) -> str:
    sims = dict.fromkeys(results["sim"] for results in columns.values())
    return f"Evaluation in {' and '.join(sims)}, seed {next(iter(columns.values()))['seed']}"


def score_table(columns: Columns) -> Table:
    names, caption = [Column(Text(name), overflow="fold") for name in columns], "* the best of its row"
    options: dict[str, Any] = {"box": box.SIMPLE_HEAD, "pad_edge": False, "caption": caption * (len(columns) > 1)}
    table = Table("Score", *names, title=score_title(columns), **options)
    for heading, cases in score_rows(columns).items():
        table.add_row(heading, style="bold")
        for case, cells in cases.items():
            table.add_row(f"  {case}", *(Text(f"{cell.text} *", "green") if cell.best else cell.text for cell in cells))
    return table


def is_shown(score: Score) -> bool:
    return bool(score.value) or not (score.rare or score is MISSING)
