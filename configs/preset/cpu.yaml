# @package _global_
num_envs: 1024
iterations: 1400
sim:
  dt: 0.01 # s, of a physics step
  collisions: feet # only the feet collide with the ground
  lagged_feet: true
model:
  actor: [128, 128]
  critic: [128, 128]
  estimator: [128, 64]
  history: 4
