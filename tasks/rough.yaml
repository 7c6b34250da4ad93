# Follow velocity commands over slopes, bumps, blocks and stairs.
extends: velocity
name: rough
gait_frequency: 2.15 # a longer swing leaves time to lift a foot over a step
ramp: 0.15

recipe:
  all:
    terrain: rough
    sim.collisions: all
    sim.dt: 0.005
    algo.rollout_steps: 16
    algo.gamma: 0.975
    algo.lam: 0.93
    algo.normalise_values: true
    algo.entropy_weight: [0.012, 0.012, 0.008, 0.0, -0.025]
    algo.target_kl: [0.025, 0.018, 0.012, 0.008, 0.003]
    algo.calm_emphasis: [0.0, 0.0, 0.3, 0.8]
    algo.regression_rate: 0.004
    algo.regression_decay: [1.0, 0.7, 0.05]
  cpu:
    iterations: 4200
    algo.epochs: 1
    algo.minibatches: 8
    model.actor: [128, 96]
    model.critic: [96, 64]
    model.estimator: [64, 32]
  gpu: {iterations: 1500}
student:
  iterations: 1000
  terrain.start_level: 9
  teacher.imitation: 0.15
  algo.entropy_weight: [0.005, 0.004, 0.0, -0.03]
  algo.calm_emphasis: [0.0, 0.3, 0.8]

commands:
  vx: {range: [-1.2, 1.2]}
  vy: {range: [-0.6, 0.6], start: [-0.6, 0.6]}
  yaw_rate: {range: [-1.2, 1.2]}

observations:
  critic:
    height_scan: {}
    foot_scan: {}

sensor_noise: 0.5
reward_floor: -20.0
rewards:
  track_velocity_fine: {weight: 3.0}
  track_yaw_rate_fine: {weight: 3.0, width: 0.15}
  shortfall: {weight: -6.5}
  foot_swing: null
  foot_clearance: {weight: 2.5, height: 0.07, slack: 0.02, width: 0.04}
  foot_drag: {weight: -0.6}
  alive: {weight: 5.0}
  tilt: {weight: -0.5}
  base_height: {weight: -10.0}
  vertical_speed: {weight: -0.4}
  power: {weight: -0.005}
  power_surge: {weight: -10.0, share: 0.45, ramp_from: 0.15}

terminations:
  collapsed: {fraction: 0.3}

randomisation:
  latency: [0.0, 0.03]

pushes: {interval: 5.0, speed: 3.3}
spawn: {joint_pos: 0.06}
