"""The evaluation suite, which scores an export in physics that it was not trained on."""

from legged_rl.evaluate.suite import run_suite
from legged_rl.evaluate.table import comparison_summary, score_table

__all__ = ["comparison_summary", "run_suite", "score_table"]
