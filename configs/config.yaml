# The defaults of a run. `device`, `preset` and `algo.precision` have none here, since they follow from the hardware.
defaults:
  - _self_
  - terrain: flat
  - algo: ppo
  - model: mlp
  - preset: null

task: flat # a file in tasks/
robot: go1 # a file in configs/robot/
seed: 0
checkpoint_every: 100 # iterations between checkpoints
keep_checkpoints: 5 # how many of the latest checkpoints are kept, beside the best one
minutes: null # training stops cleanly after this many minutes
evaluate: true # whether the suite scores the policy after training
wandb: null # a Weights & Biases project to log to

sim: # the engine's row in legged_rl/sim/engines.py adds its solver's settings
  name: native
  gravity: [0.0, 0.0, -9.81] # m/s^2
  self_collisions: true # whether the legs collide with each other
  lagged_feet: false # whether MuJoCo may report the feet one physics step late, which saves a pass of kinematics
