# @package _global_
# A replayed graph's time goes mostly by its count of kernels. So there are many envs, few steps of the optimiser, and
# hidden layers of one shape, which Muon takes in one batch.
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
