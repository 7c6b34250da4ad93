"""From a checkpoint to the export folder, which `legged_rl.deploy` runs."""

from legged_rl.export.trained import load_run

__all__ = ["load_run"]
