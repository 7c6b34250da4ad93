"""A run's folder, with its checkpoints, logs and results, and the loop that fills it."""
