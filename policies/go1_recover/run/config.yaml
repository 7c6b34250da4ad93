model:
  actor_memory: null
  critic_memory: null
  actor: [128, 128]
  critic: [128, 128]
  estimator: [32, 32]
  convolutions: [16, 32, 32]
  history: 4
  actor_history: 1
  initial_std: 1.6
algo:
  symmetry: false
  normalise_values: true
  privileged_actor: false
  adaptation: null
  curiosity:
    weight: [0.0]
    layers: [64]
    features: 16
  batching: null
  chunk_length: 6
  time_limits: truncation
  rollout_steps: 24
  epochs: 1
  minibatches: 8
  gamma: 0.99
  lam: 0.95
  reward_scale: 0.04
  clip: 0.2
  entropy_weight: [0.005, 0.003, 0.0, -0.01]
  target_kl: [0.025, 0.018, 0.012, 0.008, 0.003]
  calm_emphasis: [0.0]
  learning_rate: 0.001
  learning_rate_range: [1.0e-05, 0.01]
  regression_rate: 0.004
  max_grad_norm: 1.0
  precision: float32
  regression_decay: [1.0, 0.7, 0.05]
evaluate: false
device: cpu
num_envs: 1024
iterations: 2400
seed: 3
checkpoint_every: 100
minutes: null
keep_checkpoints: 5
wandb: null
task:
  name: recover
  commands:
    vx:
      range: [0.0, 0.0]
      start: [0.0, 0.0]
      bins: 1
      zero_chance: 0.15
    vy:
      range: [0.0, 0.0]
      start: [0.0, 0.0]
      bins: 1
      zero_chance: 0.3
    yaw_rate:
      range: [0.0, 0.0]
      start: [0.0, 0.0]
      bins: 1
      zero_chance: 0.3
    duration: [3.0, 7.0]
    stand_chance: 0.05
    score_width: 0.5
    planar_threshold: 0.7
    yaw_threshold: 0.6
    weight_gain: 0.2
    gaits: null
    heading: null
    own: {}
  observations:
    actor:
      base_ang_vel: {}
      projected_gravity: {}
      joint_pos: {}
      joint_vel: {}
      last_action: {}
    critic:
      base_ang_vel: {}
      projected_gravity: {}
      joint_pos: {}
      joint_vel: {}
      last_action: {}
      base_lin_vel: {}
      base_height: {}
      foot_height: {}
      foot_contact: {}
      friction: {}
      payload: {}
      com_shift: {}
      motor: {}
      latency: {}
    estimated:
      base_lin_vel: {}
      base_height: {}
      foot_height: {}
      friction: {}
      payload: {}
      motor: {}
      latency: {}
  rewards:
    joint_limits: {weight: -1.0, margin: 0.05}
    vertical_speed: {weight: -3.0, ramp_from: 0.02}
    roll_pitch_rate: {weight: -0.25, ramp_from: 0.02}
    action_rate: {weight: -0.017, ramp_from: 0.1}
    power: {ramp_from: 0.15, weight: -0.0035}
    foot_slip: {weight: -0.15, ramp_from: 0.15}
    upright: {weight: 3.0}
    rise: {weight: 2.0}
    regain_pose: {weight: 3.0, width: 0.3}
    feet_down: {weight: 2.0}
    joint_vel: {weight: -0.025, ramp_from: 0.02}
    torques: {weight: -0.0005, ramp_from: 0.1}
    impact: {weight: -0.01, bodies: '*', force: 150.0, ramp_from: 0.1}
  terminations: {}
  randomisation:
    friction: [0.25, 1.15]
    payload: [-2.5, 4.5]
    com_shift: [-0.03, 0.03]
    stiffness: [0.9, 1.1]
    damping: [0.5, 1.6]
    motor_strength: [0.9, 1.1]
    joint_friction: [0.0, 1.3]
    encoder_offset: [-0.02, 0.02]
    imu_tilt: [-0.05, 0.05]
    gyro_bias: [-0.02, 0.02]
    latency: [0.0, 0.04]
  pushes: {interval: 4.0, speed: 1.0, ramp_from: 0.15}
  spawn: {joint_pos: 0.15, velocity: 0.3}
  control_dt: 0.02
  episode_length: 4.0
  action_limit: 2.4
  sensor_noise: 1.0
  ramp: 0.7
  gait_frequency: null
  reward_floor: null
  scale_to_robot: true
  relative_actions: true
  torque_speed_curve: false
  camera: null
  student: {}
  actuator: {}
  resets:
    fallen: {on_back: 0.3, unchanged: 0.05}
  success: {fn: standing, angle: 0.2, fraction: 0.8, limp: 1.5, within: 3.0, hold: 1.0}
  module_folders: []
robot:
  name: go1
  base: trunk
  feet: [FR_foot, FL_foot, RR_foot, RL_foot]
  mirror: {FR_: FL_, RR_: RL_}
  default_joint_pos: {'*_hip_joint': 0.0, '*_thigh_joint': 0.9, '*_calf_joint': -1.8}
  joint_range:
    '*_hip_joint': [-0.863, 0.863]
    '*_thigh_joint': [-0.686, 4.501]
    '*_calf_joint': [-2.818, -0.888]
  target_range:
    '*_hip_joint': [-1.047, 1.047]
    '*_thigh_joint': [-0.663, 2.966]
    '*_calf_joint': [-2.721, -0.837]
  torque_limit: {'*': 23.7, '*_calf_joint': 35.55}
  armature: 0.005
  joint_friction: {'*': 0.3, '*_calf_joint': 1.0}
  kp: 20.0
  kd: 2.0
  max_kp: 60.0
  max_kd: 2.0
  action_scale: 0.35
  speed_limit: {'*': 30.1, '*_calf_joint': 20.06}
  power_limit: 900.0
  joint_damping: 0.0
  motor_strength: 1.0
  latency: 0.0
  quadruped:
    trunk:
      mass: 5.204
      com: [0.0223, 0.002, -0.0005]
      inertia: [0.01681, 0.06301, 0.07166]
    hip:
      mass: 0.68
      com: [-0.0049, -0.0076, 0.0]
      inertia: [0.000399, 0.000733, 0.000468]
    thigh:
      mass: 1.009
      com: [-0.003, -0.0193, -0.0305]
      inertia: [0.004599, 0.004689, 0.000817]
    calf:
      mass: 0.196
      com: [0.0043, 0.001, -0.1462]
      inertia: [0.001484, 0.001498, 3.6e-05]
    trunk_size: [0.376, 0.094, 0.114]
    hip_offset: [0.1881, 0.04675, 0.0]
    thigh_offset: [0.0, 0.08, 0.0]
    thigh_length: 0.213
    calf_length: 0.213
    hip_radius: 0.045
    thigh_radius: 0.015
    calf_radius: 0.01
    foot_radius: 0.023
  mjcf: null
terrain:
  tiles: {}
  crossing:
    chance: 0.7
    vx: [0.35, 1.0]
    yaw_rate: [-0.4, 0.4]
  file: null
  levels: 10
  start_level: 2
  seed: 0
  promote_above: 0.6
  demote_below: 0.4
  hardest_push: 0.2
  cell: 0.05
  height: 1.0
  shuffle: 0.0
sim:
  name: native
  dt: 0.005
  collisions: all
  solver_iterations: 4
  line_search_iterations: null
  gravity: [0.0, 0.0, -9.81]
  lagged_feet: true
  self_collisions: true
teacher: null
