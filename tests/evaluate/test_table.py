import pytest

from legged_rl.evaluate.headings import LESS, MORE, NEITHER, Score
from legged_rl.evaluate.table import comparison_summary, marked, score_rows


@pytest.mark.parametrize(
    ("values", "better", "best"),
    [
        ([0.3, 0.1, 0.2], LESS, [1]),
        ([0.3, 0.1, 0.3], MORE, [0, 2]),
        ([0.3, 0.1], NEITHER, []),
        ([0.301, 0.304], MORE, []),  # they are printed alike
        ([0.3, None], MORE, []),
        ([None, 0.0, 0.2], LESS, [1]),
    ],
)
def test_the_best_of_a_row_is_marked_only_where_another_is_worse(values, better, best):
    cells = marked([Score(value, "{:.2f}", better) for value in values])
    assert [place for place, cell in enumerate(cells) if cell.best] == best


def test_counts_are_compared_as_shares():
    assert [tuple(cell) for cell in marked([Score(2, "{:g}", LESS, 100), Score(1, "{:g}", LESS, 12)])] == [
        ("2 of 100", True),
        ("1 of 12", False),
    ]


def results(successes, seconds, power):
    row = {"successes": successes, "trials": 10, "falls": 0, "trips": 0, "seconds": seconds, "peak_power": power}
    return {"scale": {}, "success": dict.fromkeys(("nominal", "delay_20ms"), row | {"peak_joint_speed": 1})}


def test_the_summary_counts_the_marks_and_names_what_each_leads_in():
    columns = {"a": results(9, 1.0, 300), "b": results(7, 2.0, 200)}
    assert [cell.text for cell in score_rows(columns)["Successes"]["delay 20ms"]] == ["9 of 10", "7 of 10"]
    assert comparison_summary(columns) == [
        "a is best in 4 of the 6 scores that differ. It leads in: successes, time to succeed.",
        "b is best in 2 of the 6 scores that differ. It leads in: peak power.",
    ]
    assert comparison_summary({"a": columns["a"], "b": columns["a"]}) == ["No score tells them apart."]
    assert comparison_summary({"a": columns["a"]}) == []
