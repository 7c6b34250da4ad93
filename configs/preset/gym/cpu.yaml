# @package _global_
num_envs: 16
iterations: 150
algo:
  rollout_steps: 128 # envs with a time limit run in step, so a short rollout sees one part of an episode
  chunk_length: 16
  epochs: 4
  gamma: 0.98
  lam: 0.9
  reward_scale: 1.0
  normalise_values: true # the size of an unknown env's returns is unknown
  entropy_weight: [0.02, 0.0]
  target_kl: [0.02, 0.005]
  learning_rate_range: [0.00001, 0.003] # at higher rates the std collapses before the task is solved
  calm_emphasis: [0.0]
  symmetry: false
  precision: float32
model:
  actor: [64, 64]
  critic: [64, 64]
  estimator: [] # a Gymnasium env has nothing to estimate
  history: 1
