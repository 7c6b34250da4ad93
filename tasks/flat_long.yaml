# As flat, for five minutes: closer tracking, a cheaper gait, and more delay. It trains go1_flat and go2_flat.
extends: flat
name: flat_long
gait_frequency: 3.0
sensor_noise: 0.7

recipe:
  cpu: {iterations: 3200, model.actor: [96, 96]}

rewards:
  track_velocity_fine: {weight: 3.4}
  track_yaw_rate_fine: {weight: 1.5, width: 0.15}
  foot_swing: {height: 0.047, width: 0.024}
  vertical_speed: {weight: -0.2}
  power: {weight: -0.017}
  power_surge: {weight: -10.0}
  alive: {weight: 8.0}

randomisation:
  latency: [0.0, 0.05]
