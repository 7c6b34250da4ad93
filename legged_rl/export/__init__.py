"""From a checkpoint to the export folder, which `legged_rl.deploy` runs."""
