model:
  actor_memory: null
  critic_memory: null
  actor: [4]
  critic: [4]
  estimator: [4]
  convolutions: [16, 32, 32]
  history: 2
  actor_history: 1
  initial_std: 0.5
algo:
  symmetry: true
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
  rollout_steps: 4
  epochs: 1
  minibatches: 4
  gamma: 0.962
  lam: 0.93
  reward_scale: 0.04
  clip: 0.2
  entropy_weight: [0.01, 0.008, 0.002, -0.01, -0.03]
  target_kl: [0.025, 0.018, 0.012, 0.008, 0.003]
  calm_emphasis: [0.0, 0.0, 0.4, 0.9]
  learning_rate: 0.001
  learning_rate_range: [1.0e-05, 0.01]
  regression_rate: 0.004
  max_grad_norm: 1.0
  precision: float32
  regression_decay: [1.0, 0.7, 0.05]
evaluate: false
device: cpu
num_envs: 4
iterations: 2
seed: 0
checkpoint_every: 100
minutes: null
keep_checkpoints: 5
wandb: null
task:
  name: flat
  commands:
    vx:
      range: [-1.4, 1.4]
      start: [-0.6, 0.6]
      bins: 3
      zero_chance: 0.15
    vy:
      range: [-0.7, 0.7]
      start: [-0.7, 0.7]
      bins: 1
      zero_chance: 0.3
    yaw_rate:
      range: [-1.4, 1.4]
      start: [-0.6, 0.6]
      bins: 1
      zero_chance: 0.3
    duration: [3.0, 7.0]
    stand_chance: 0.05
    score_width: 0.5
    planar_threshold: 0.7
    yaw_threshold: 0.6
    weight_gain: 0.2
    gaits: null
    heading: {gain: 0.5, chance: 1.0}
    own: {}
  observations:
    actor:
      base_ang_vel: {}
      projected_gravity: {}
      joint_pos: {}
      joint_vel: {}
      last_action: {}
      command: {}
      gait_clock: {}
    critic:
      base_ang_vel: {}
      projected_gravity: {}
      joint_pos: {}
      joint_vel: {}
      last_action: {}
      command: {}
      gait_clock: {}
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
    track_velocity: {weight: 1.0, width: 0.5}
    track_velocity_fine: {fn: track_velocity, width: 0.2, ramp_from: 0.0, weight: 2.8}
    velocity_error: {weight: -0.5}
    track_yaw_rate: {weight: 0.5, width: 0.5}
    track_yaw_rate_fine: {fn: track_yaw_rate, weight: 0.8, width: 0.2, ramp_from: 0.0}
    foot_swing: {weight: 1.5, width: 0.04, height: 0.075}
    foot_drag: {weight: -0.5}
    alive: {weight: 6.0}
    tilt: {weight: -3.0}
    base_height: {weight: -60.0}
    leg_spread: {weight: -0.15}
    joint_limits: {weight: -5.0, margin: 0.1}
    vertical_speed: {ramp_from: 0.15, weight: -0.35}
    roll_pitch_rate: {weight: -0.03, ramp_from: 0.15}
    action_rate: {ramp_from: 0.15, weight: -0.015}
    power: {ramp_from: 0.15, weight: -0.0035}
    foot_slip: {weight: -0.15, ramp_from: 0.15}
    stand_pose: {weight: -0.2, ramp_from: 0.15}
    power_surge: {weight: -4.5, share: 0.45, ramp_from: 0.15}
    feet_air_time: {weight: 1}
  terminations:
    tilted: {angle: 1.05}
    collapsed: {fraction: 0.5}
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
  pushes: {interval: 2.6, speed: 4.7, ramp_from: 0.15}
  spawn: {joint_pos: 0.15, velocity: 0.3}
  control_dt: 0.02
  episode_length: 10.0
  action_limit: 5.0
  sensor_noise: 1.0
  ramp: 0.5
  gait_frequency: 2.5
  reward_floor: -20.0
  scale_to_robot: true
  relative_actions: false
  torque_speed_curve: false
  camera: null
  student: {}
  actuator: {}
  resets: {}
  success: {}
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
  kp: 35.0
  kd: 0.5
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
  collisions: feet
  solver_iterations: 4
  line_search_iterations: null
  gravity: [0.0, 0.0, -9.81]
  lagged_feet: true
  self_collisions: true
teacher: null
