# entropy_weight, target_kl, calm_emphasis, regression_decay and curiosity.weight are schedules: values spread evenly
# from the start of the run to its end. A preset changes some of these settings.
rollout_steps: 12
epochs: 2
minibatches: 4
batching: null # flat, trajectories, sequences or chunks. By default flat, or sequences for a recurrent model
chunk_length: 6
gamma: 0.975
lam: 0.88 # 1 is plain discounting
time_limits: truncation # or termination, after which nothing is bootstrapped
normalise_values: false # the critic learns returns divided by their running spread
reward_scale: 0.04 # keeps values near 1 to 5; logged rewards are not scaled
clip: 0.2 # of the probability ratio, and of the change in value
entropy_weight: [0.008, 0.006, 0.0, 0.0]
target_kl: [0.025, 0.004] # the learning rate adapts to hold the KL of each update near this
calm_emphasis: [0.0, 0.0, 0.4, 0.7] # a sample weighs its state's expected spread of returns to minus this power
learning_rate: 0.001 # of the policy, at the start
learning_rate_range: [0.00001, 0.01]
regression_rate: 0.002 # the learning rate of the critic and the estimator
regression_decay: [1.0] # the share of that rate that is left
max_grad_norm: 1.0
symmetry: true # average each action with the mirror image of the action for the mirrored robot
privileged_actor: false # the actor also reads the critic's terms, and has no estimator
adaptation: null # see rma.yaml
curiosity:
  weight: [0.0] # the mean intrinsic reward a step, in the task's units
  layers: [64]
  features: 16
