# @package _global_
num_envs: 4096
iterations: 1000
algo:
  epochs: 3
sim:
  dt: 0.005
  collisions: all
model:
  actor: [512, 256, 128]
  critic: [512, 256, 128]
  estimator: [256, 128]
  history: 15
