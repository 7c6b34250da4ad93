# Follow velocity commands over slopes, bumps, blocks and stairs.
extends: velocity
name: rough
gait_frequency: 2.0 # a longer swing leaves time to lift a foot over a step
ramp: 0.15

recipe:
  all: {terrain: rough, sim.collisions: all, algo.gamma: 0.98}
  cpu: {iterations: 2000, model.actor: [128, 128, 128]}
  gpu: {iterations: 1500}
student:
  model: gru
  iterations: 1000
  terrain.start_level: 9
  task.rewards.foot_clearance.slack: 0.05 # a blind robot has to step higher than the ground asks
  teacher.imitation: 0.2
  algo.entropy_weight: [0.005, 0.004, 0.0, 0.0]
  algo.calm_emphasis: [0.0, 0.0, 0.4]

commands:
  vx: {range: [-1.2, 1.2]}
  vy: {range: [-0.6, 0.6], start: [-0.6, 0.6]}
  yaw_rate: {range: [-1.2, 1.2]}

observations:
  critic:
    height_scan: {}
    foot_scan: {}

rewards:
  track_velocity_fine: {weight: 1.4}
  track_yaw_rate_fine: {weight: 0.3}
  foot_swing: null
  foot_clearance: {weight: 1.5, height: 0.07, slack: 0.02, width: 0.05}
  alive: {weight: 1.5}
  tilt: {weight: -1.0}
  base_height: {weight: -10.0}
  vertical_speed: {weight: -0.4}
  power: {weight: -0.0015}

terminations:
  collapsed: {fraction: 0.3}

randomisation:
  latency: [0.0, 0.03]

pushes: {interval: 5.0, speed: 2.8}
spawn: {joint_pos: 0.06}
