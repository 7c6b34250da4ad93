# @package _global_
num_envs: 16
iterations: 250
algo:
  rollout_steps: 128 # envs with a time limit run in step, so a short rollout sees one part of an episode
  chunk_length: 16
  epochs: 4
  gamma: 0.99
  lam: 0.95
  reward_scale: 1.0
  normalise_values: true # the size of an unknown env's returns is unknown
  entropy_weight: [0.005, 0.0]
  target_kl: [0.02, 0.005]
  calm_emphasis: [0.0]
  symmetry: false
model:
  actor: [64, 64]
  critic: [64, 64]
  estimator: [] # a Gymnasium env has nothing to estimate
  history: 1
