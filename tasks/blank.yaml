# A start for tasks that follow no velocity: flat's sensors, randomisation and recipe, with no command or gait clock,
# and with only the rewards that keep a robot on its feet and its motion smooth. By itself, it learns to stand.
extends: flat
name: blank
gait_frequency: null

commands:
  vx: {range: [0.0, 0.0], start: [0.0, 0.0], bins: 1}
  vy: {range: [0.0, 0.0], start: [0.0, 0.0], bins: 1}
  yaw_rate: {range: [0.0, 0.0], start: [0.0, 0.0], bins: 1}

observations:
  actor: {command: null, gait_clock: null}
  critic: {command: null, gait_clock: null}

rewards:
  track_velocity: null
  track_velocity_fine: null
  velocity_error: null
  track_yaw_rate: null
  track_yaw_rate_fine: null
  foot_swing: null
  foot_drag: null
  stand_pose: null

pushes: {interval: 4.0, speed: 1.0}
