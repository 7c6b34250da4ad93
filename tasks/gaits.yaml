# Follow velocity commands in a commanded gait, with a commanded step and posture.
extends: velocity
name: gaits
gait_frequency: null # a command sets it
ramp: 0.15

recipe:
  all:
    sim.dt: 0.005
    sim.lagged_feet: false # feet that are reported late would teach the robot to step early
    algo.rollout_steps: 16
    algo.gamma: 0.95
    algo.lam: 0.9
    algo.normalise_values: true
    algo.entropy_weight: [0.008, 0.005, 0.0, -0.01, -0.02]
    algo.target_kl: [0.025, 0.018, 0.012, 0.008, 0.003]
    algo.calm_emphasis: [0.0, 0.0, 0.4, 0.8]
    algo.regression_rate: 0.004
    algo.regression_decay: [1.0, 0.7, 0.05]
  cpu:
    iterations: 4800
    algo.epochs: 1
    algo.minibatches: 8
    model.actor: [128, 128]
    model.critic: [128, 96]
    model.estimator: [32, 32]
  gpu: {iterations: 1000}

commands:
  gaits: # each has a grid of bins to itself. The middle of each range below is its default
    names: [trot, pace, bound, pronk]
    frequency: [2.0, 4.0] # Hz
    stance_fraction: [0.4, 0.6] # of a cycle
    swing_height: [0.04, 0.12] # m
    pitch: [-0.25, 0.25] # rad; positive lowers the nose
    # These three are multiples of the robot's own, in its default pose.
    body_height: [0.78, 1.14]
    stance_length: [0.75, 1.15]
    stance_width: [0.6, 1.3]
  duration: [2.0, 5.0]

observations:
  actor:
    gait_command: {}
  critic:
    gait_command: {}

sensor_noise: 0.5
reward_floor: null
rewards:
  track_velocity_fine: {weight: 3.5}
  track_yaw_rate_fine: {weight: 1.6}
  yaw_rate_error: {weight: -2.0}
  velocity_error: {weight: -10.0}
  foot_swing: null
  track_swing: {weight: 2.0, width: 0.04}
  track_swing_fine: {fn: track_swing, weight: 2.0, width: 0.02, ramp_from: 0.0}
  swing_error: {weight: -680.0, ramp_from: 0.2}
  track_contacts: {weight: 32.0}
  stance_emphasis: {weight: 215.0}
  foot_placement: {weight: -20.0, ramp_from: 0.4}
  stance_error: {weight: -120.0, ramp_from: 0.2}
  height_error: {weight: -75.0, ramp_from: 0.2}
  pitch_error: {weight: -18.0, ramp_from: 0.2}
  roll: {weight: -3.0}
  alive: {weight: 22.0}
  roll_pitch_rate: {weight: -0.01}
  power: {weight: -0.0007}
  power_surge: {weight: -15.0, share: 0.65, ramp_from: 0.15}
  # A pronk must leave the ground, and the commands set the pose.
  vertical_speed: null
  base_height: null
  tilt: null
  leg_spread: null
  stand_pose: null

terminations:
  collapsed: {fraction: 0.4}

randomisation:
  friction: [0.35, 1.15]
  payload: [-2.0, 4.0]
  damping: [0.5, 1.6]
  latency: [0.0, 0.025]

pushes: {interval: 4.0, speed: 3.3}
