# The policy learns on a latent of task.observations.estimated. The estimator learns that latent, and is exported.
defaults: [ppo, _self_]
adaptation: {encoder: [64], latent: 8}
