# The policy learns on a latent of task.observations.estimated. The estimator learns that latent, and is exported.
defaults: [ppo, _self_]
adaptation:
  encoder: [64]
  latent: 16
  # A schedule: the estimator's share in the latent that the policy reads. A policy that has only met the encoder's
  # exact latent trusts it too far, and falls after pushes when it gets an estimate.
  handover: [0.0, 0.5, 0.9, 1.0, 1.0]
