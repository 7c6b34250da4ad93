# entropy_weight, target_kl and calm_emphasis are schedules: values spread evenly from the start of the run to its end.
name: ppo
rollout_steps: 12
epochs: 2
minibatches: 4
gamma: 0.975
lam: 0.88
reward_scale: 0.04 # keeps values near 1 to 5; logged rewards are not scaled
clip: 0.2 # of the probability ratio, and of the change in value
entropy_weight: [0.008, 0.006, 0.0, 0.0]
target_kl: [0.025, 0.004] # the learning rate adapts to hold the KL of each update near this
calm_emphasis: [0.0, 0.0, 0.4, 0.7] # a sample weighs its state's expected spread of returns to minus this power
learning_rate: 0.001 # of the policy, at the start
learning_rate_range: [0.00001, 0.01]
regression_rate: 0.002 # the learning rate of the critic and the estimator
max_grad_norm: 1.0
precision: float32 # of the networks' arithmetic. The command line picks bfloat16 on a CPU that has it
symmetry: true # average each action with the mirror image of the action for the mirrored robot
