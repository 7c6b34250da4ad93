"""The report, `report.html`: one file that needs no network and runs no script."""

from legged_rl.evaluate.report.page import EvalEntry, write_report

__all__ = ["EvalEntry", "write_report"]
