# entropy_weight, target_kl, calm_emphasis, regression_decay and curiosity.weight are schedules: their values are spread
# evenly from the start of the run to its end. A preset or a task's recipe changes some of these settings.
rollout_steps: 12 # steps of each env in one iteration
epochs: 2
minibatches: 4
batching: null # flat, trajectories, sequences or chunks. By default flat, or sequences for a recurrent model
chunk_length: 6 # steps, for batching=chunks
gamma: 0.975 # the discount factor
lam: 0.88 # GAE's lambda. 1 gives plain discounted returns
time_limits: truncation # a time limit bootstraps from the critic. With termination it does not
normalise_values: false # whether the critic learns returns that are normalised by their running statistics
reward_scale: 0.04 # keeps values near 1 to 5. Logged rewards are not scaled
clip: 0.2 # PPO's clip on the probability ratio, and on the change in value
entropy_weight: [0.008, 0.006, 0.0, 0.0]
target_kl: [0.025, 0.004] # the learning rate adapts to hold the KL of each update near this
# Advantages are scaled by sigma(s)^-p, where sigma is the critic's predicted error, and this is p.
calm_emphasis: [0.0, 0.0, 0.4, 0.7]
learning_rate: 0.001 # the policy's learning rate at the start
learning_rate_range: [0.00001, 0.01]
regression_rate: 0.002 # the learning rate of the critic and the estimator
regression_decay: [1.0] # a factor on that rate
max_grad_norm: 1.0
symmetry: true # each action is averaged with the mirrored action for the mirrored observation
privileged_actor: false # whether the actor also reads the critic's terms, in place of an estimator
adaptation: null # see rma.yaml
curiosity:
  weight: [0.0] # the mean intrinsic reward of a step, in the task's units
  layers: [64]
  features: 16
