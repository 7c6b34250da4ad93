# Run and turn as fast as the motors allow, without tripping the robot's power cut-off.
extends: velocity
name: sprint
gait_frequency: 3.5
torque_speed_curve: true
ramp: 0.2

recipe:
  all:
    sim.dt: 0.005
    algo.rollout_steps: 16
    algo.gamma: 0.975
    algo.lam: 0.93
    algo.normalise_values: true
    algo.entropy_weight: [0.01, 0.008, 0.002, -0.005, -0.02]
    algo.target_kl: [0.025, 0.018, 0.012, 0.008, 0.003]
    algo.regression_rate: 0.004
    algo.regression_decay: [1.0, 0.7, 0.05]
  cpu:
    iterations: 2800
    algo.epochs: 1
    algo.minibatches: 8
    model.actor: [96, 96]
    model.critic: [96, 64]
    model.estimator: [32, 32]
  gpu: {iterations: 1000}

commands: # the curriculum opens these ranges as far as the robot follows
  vx: {range: [-2.25, 6.25], start: [-0.7, 0.7], bins: 17, zero_chance: 0.2}
  vy: {range: [-0.6, 0.6], start: [-0.6, 0.6], zero_chance: 0.5}
  yaw_rate: {range: [-10.5, 10.5], start: [-1.4, 1.4], bins: 21, zero_chance: 0.45}
  planar_threshold: 0.6
  yaw_threshold: 0.5

sensor_noise: 0.5
reward_floor: -20.0
rewards:
  track_velocity: {weight: 1.5}
  track_velocity_fine: {weight: 0.7}
  track_yaw_rate_fine: {weight: 0.5}
  velocity_error: {weight: -0.9}
  yaw_rate_error: {weight: -0.25}
  foot_swing: {weight: 1.0}
  alive: {weight: 6.0}
  base_height: {weight: -10.0}
  vertical_speed: {weight: -0.4}
  power: {weight: -0.0007}
  excess_power: {weight: -4.0, share: 0.75, ramp_from: 0.15}
  power_surge: {weight: -2.0, share: 1.0, ramp_from: 0.15}

randomisation:
  friction: [0.3, 1.15]
  latency: [0.0, 0.03]

pushes: {interval: 5.0, speed: 3.0}
