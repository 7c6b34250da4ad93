# @package _global_
# A CUDA graph's time depends mostly on its number of kernels. So there are many envs, few optimiser steps, and hidden
# layers of one shape, which Muon handles in one batch.
num_envs: 8192
iterations: 380
algo:
  epochs: 1
  minibatches: 8
sim:
  dt: 0.005
  collisions: all
model:
  actor: [128, 128]
  critic: [128, 128]
  estimator: [128, 128]
  history: 4
