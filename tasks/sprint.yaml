# Run and turn as fast as the motors allow, without tripping the robot's power cut-off.
extends: velocity
name: sprint
gait_frequency: 3.5
torque_speed_curve: true
ramp: 0.2

recipe:
  all: {algo.gamma: 0.98}
  cpu: {iterations: 1400}
  gpu: {iterations: 1000}

commands: # the curriculum opens these ranges as far as the robot follows
  vx: {range: [-2.25, 6.25], start: [-0.7, 0.7], bins: 17, zero_chance: 0.2}
  vy: {range: [-0.6, 0.6], start: [-0.6, 0.6], zero_chance: 0.5}
  yaw_rate: {range: [-10.5, 10.5], start: [-1.4, 1.4], bins: 21, zero_chance: 0.45}
  planar_threshold: 0.6
  yaw_threshold: 0.5

rewards:
  track_velocity: {weight: 1.5}
  track_velocity_fine: {weight: 0.7}
  track_yaw_rate_fine: {weight: 0.3}
  velocity_error: {weight: -0.6}
  yaw_rate_error: {weight: -0.25}
  foot_swing: {weight: 1.0}
  alive: {weight: 3.0}
  base_height: {weight: -10.0}
  vertical_speed: {weight: -0.4}
  power: {weight: -0.0007}
  excess_power: {weight: -4.0, share: 0.7, ramp_from: 0.15}

randomisation:
  friction: [0.3, 1.15]
  latency: [0.0, 0.03]

pushes: {interval: 6.0, speed: 1.8}
