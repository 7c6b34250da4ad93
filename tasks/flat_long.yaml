# As flat, for five minutes: closer tracking, a cheaper gait, and more delay. It trains go1_flat and go2_flat.
extends: flat
name: flat_long
gait_frequency: 3.0
sensor_noise: 0.7

recipe:
  cpu: {iterations: 3500, model.actor: [96, 96]}

rewards:
  track_velocity_fine: {weight: 4.4}
  track_yaw_rate_fine: {weight: 1.5, width: 0.15}
  foot_swing: {weight: 2.1, height: 0.046, width: 0.023}
  vertical_speed: {weight: -0.2}
  power: {weight: -0.018}
  power_surge: {weight: -10.0}
  alive: {weight: 9.0}

randomisation:
  latency: [0.0, 0.05]
