# @package _global_
num_envs: 1024
iterations: 1400
sim:
  dt: 0.01
  collisions: feet
  lagged_feet: true # MuJoCo reports the feet as they were one physics step ago, which saves a pass of kinematics
model:
  actor: [128, 128]
  critic: [128, 128]
  estimator: [128, 64]
  history: 4
