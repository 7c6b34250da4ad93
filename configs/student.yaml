# What `distill` changes in the teacher's config.
defaults:
  - terrain: null
  - model: mlp
  - preset: null
  - _self_

iterations: 300
minutes: null
evaluate: true
teacher:
  imitation: 0.4 # the share of the run in which the student imitates. PPO fine-tunes it in the rest
task:
  ramp: 0.0 # the teacher's critic knows the task at full strength
model:
  critic: ${teacher.model.critic}
  critic_memory: ${teacher.model.critic_memory}
algo:
  privileged_actor: false
  adaptation: null
  learning_rate: 0.002 # stays fixed while the student imitates
  entropy_weight: [0.0]
  target_kl: [0.02, 0.004]
  calm_emphasis: [0.0, 0.4, 0.7]
  curiosity: {weight: [0.0]}
