# @package _global_
num_envs: 512
iterations: 950
sim:
  dt: 0.01
  collisions: feet
model:
  actor: [128, 128]
  critic: [128, 128]
  estimator: [128, 64]
  history: 5
