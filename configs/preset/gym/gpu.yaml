# @package _global_
defaults: [gym/cpu, _self_]
num_envs: 256
iterations: 500
model:
  actor: [256, 256]
  critic: [256, 256]
  convolutions: [32, 64, 64]
