"""Converting a URDF or MJCF file into a robot config. `legged_rl.evaluate.examine` runs these steps in order."""
