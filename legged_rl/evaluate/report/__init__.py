"""`report.html`: one file that needs no network and runs no script."""

from legged_rl.evaluate.report.page import Subject, write_report

__all__ = ["Subject", "write_report"]
