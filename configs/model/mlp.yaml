# The preset gives the hidden layers of `actor`, `critic` and `estimator`, and `history`: the frames that the
# estimator reads.
name: mlp
actor_history: 1 # the newest frames, which the actor reads beside the estimate
initial_std: 0.5
