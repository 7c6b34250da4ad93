# The preset gives the hidden layers of `actor`, `critic` and `estimator`, and `history`: the frames that the
# estimator reads.
actor_history: 1 # the newest frames, which the actor reads beside the estimate
initial_std: 0.5
actor_memory: null # recurrent layers, whose output joins the MLP's input
critic_memory: null
convolutions: [16, 32, 32] # channels of each layer of an image's encoder
