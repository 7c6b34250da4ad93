"""Turning a checkpoint into the export folder, which `legged_rl.deploy` runs."""
