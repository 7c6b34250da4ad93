# legged_gym's recipe on flat ground, with no gait clock, and with walk-these-ways' gains and weights for a Go1.
# velocity.yaml explains each setting, and docs/migration.md lists what differs.
extends: velocity
name: legged_gym
gait_frequency: null
episode_length: 20.0
action_limit: 100.0
ramp: 0.5

recipe:
  all:
    robot.kp: 20.0
    robot.action_scale: 0.25
    robot.default_joint_pos:
      {"?L_hip_joint": 0.1, "?R_hip_joint": -0.1, "F?_thigh_joint": 0.8, "R?_thigh_joint": 1.0, "*_calf_joint": -1.5}
    sim.dt: 0.005
    sim.collisions: all
    model.initial_std: 1.0
    algo.rollout_steps: 24
    algo.gamma: 0.96
    algo.lam: 0.92
    algo.reward_scale: 0.02
    algo.normalise_values: true
    algo.entropy_weight: [0.01, 0.01, 0.005, 0.0]
    algo.calm_emphasis: [0.0]
    algo.regression_decay: [1.0, 0.7, 0.05]
  cpu:
    iterations: 1000
    algo.epochs: 1
    algo.minibatches: 8
    model.actor: [128, 64]
    model.critic: [128, 64]
    model.estimator: [32, 32]

commands:
  # Asked for any speed from the start, it learns to stand. So the curriculum opens these from the slow middle.
  # Both are zero, and the robot turns on the spot, as often as in legged_gym: for 3% of the commands.
  vx: {range: [-1.0, 1.0], start: [-0.4, 0.4], bins: 5, zero_chance: 0.17}
  vy: {range: [-1.0, 1.0], start: [-0.4, 0.4], bins: 5, zero_chance: 0.17}
  yaw_rate: {range: [-1.0, 1.0], start: [-1.0, 1.0], bins: 1, zero_chance: 0.0}
  heading: {gain: 0.5} # rad/s of yaw rate for each rad between the robot's heading and a commanded one
  stand_chance: 0.02
  duration: [10.0, 10.0]

observations:
  actor: {projected_gravity: {noise: 0.05}, joint_vel: {noise: 1.5}, gait_clock: null}
  critic: {gait_clock: null}

rewards:
  track_velocity: {weight: 1.0, width: 0.5}
  track_yaw_rate: {weight: 0.5, width: 0.5}
  joint_limits: {weight: -10.0, margin: 0.1}
  tilt: {weight: -5.0}
  base_height: {weight: -30.0}
  collision: {weight: -1.0, bodies: ["*_thigh", "*_calf"]}
  # These grow to legged_gym's weights. At those from the start, a run of a few minutes does not learn to step.
  vertical_speed: {weight: -2.0, ramp_from: 0.3}
  roll_pitch_rate: {weight: -0.05, ramp_from: 0.3}
  action_rate: {weight: -0.01, ramp_from: 0.1}
  torques: {weight: -0.0001, ramp_from: 0.1}
  joint_acc: {weight: -2.5e-7, ramp_from: 0.1}
  feet_air_time: {weight: 1.0, threshold: 0.5, ramp_from: 0.0}
  # legged_gym gives these two no weight either.
  stumble: {weight: 0.0}
  termination: {weight: 0.0}
  track_velocity_fine: null
  track_yaw_rate_fine: null
  velocity_error: null
  foot_swing: null
  foot_drag: null
  alive: null
  leg_spread: null
  power: null
  foot_slip: null
  stand_pose: null

terminations: {base_contact: {}, tilted: null, collapsed: null}

randomisation:
  friction: [0.75, 1.125] # PhysX averages its 0.5 to 1.25 with the ground's 1
  payload: [0.0, 0.0]
  com_shift: [0.0, 0.0]
  stiffness: [1.0, 1.0]
  damping: [1.0, 1.0]
  motor_strength: [1.0, 1.0]
  joint_friction: [1.0, 1.0]
  encoder_offset: [0.0, 0.0]
  imu_tilt: [0.0, 0.0]
  gyro_bias: [0.0, 0.0]
  latency: [0.0, 0.0]

pushes: {interval: 15.0, speed: 1.4, ramp_from: 1.0}
spawn: {joint_pos: 0.4, velocity: 0.5}
