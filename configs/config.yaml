# The task and the robot, flat and go1 by default, are read from their own files.
defaults:
  - _self_
  - terrain: flat
  - sim: native # the command line picks preset and device from the hardware
  - algo: ppo
  - model: mlp
  - preset: cpu

device: cpu
seed: 0
checkpoint_every: 100 # iterations
keep_checkpoints: 5 # the latest ones. The best stays too
minutes: null # stop cleanly after this long
evaluate: true # run the suite after training
wandb: null # a Weights & Biases project to log to

sim:
  gravity: [0.0, 0.0, -9.81]
  self_collisions: true # legs collide with each other
