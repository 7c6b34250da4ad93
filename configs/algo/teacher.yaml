# Not deployable: distil it into a student.
defaults: [ppo, _self_]
privileged_actor: true
