# Follow velocity commands in a commanded gait, with a commanded step and posture.
extends: velocity
name: gaits
gait_frequency: null # a command sets it
ramp: 0.15

recipe:
  all: {algo.gamma: 0.96, algo.reward_scale: 0.025, algo.entropy_weight: [0.005, 0.003, 0.0, 0.0]}
  # Feet that are reported late would teach the robot to step early.
  cpu: {iterations: 3000, model.actor: [256, 128, 128], model.critic: [256, 128], sim.lagged_feet: false}
  gpu: {iterations: 1000}

commands:
  gaits: # each has a grid of bins to itself. The rest is drawn evenly, and the middle of a range is its default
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

rewards:
  track_velocity_fine: {weight: 1.4}
  track_yaw_rate_fine: {weight: 0.3}
  velocity_error: {weight: -1.8}
  foot_swing: null
  track_swing: {weight: 2.0, width: 0.04}
  track_swing_fine: {fn: track_swing, weight: 2.0, width: 0.02, ramp_from: 0.0}
  track_contacts: {weight: 6.0}
  foot_placement: {weight: -12.0, ramp_from: 0.4}
  height_error: {weight: -16.0, ramp_from: 0.2}
  pitch_error: {weight: -8.0, ramp_from: 0.2}
  roll: {weight: -3.0}
  alive: {weight: 1.0}
  roll_pitch_rate: {weight: -0.01}
  power: {weight: -0.0007}
  # A pronk must leave the ground, and the commands set the pose.
  vertical_speed: null
  base_height: null
  tilt: null
  leg_spread: null
  stand_pose: null

terminations:
  collapsed: {fraction: 0.4}

randomisation:
  latency: [0.0, 0.03]

pushes: {interval: 6.0, speed: 1.5}
