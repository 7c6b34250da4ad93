# Follow velocity commands. The other robot tasks extend this one. SI units throughout, and numbers for a Go1.
# TaskConfig in legged_rl/settings/schema.py has the optional keys, such as reward_floor.
name: velocity
control_dt: 0.02
episode_length: 10.0
gait_frequency: 2.5 # Hz, of the clock that the feet follow in a trot
action_limit: 5.0
sensor_noise: 1.0 # scales the noise of every actor term
ramp: 0.3 # over this share of the run, whatever has a `ramp_from` grows from that fraction to full strength

commands:
  # `range` is cut into `bins`. At first only the bins that overlap `start` are drawn.
  vx: {range: [-1.4, 1.4], start: [-0.6, 0.6], bins: 7, zero_chance: 0.15}
  vy: {range: [-0.7, 0.7], start: [-0.7, 0.7], bins: 1, zero_chance: 0.3}
  yaw_rate: {range: [-1.4, 1.4], start: [-0.6, 0.6], bins: 7, zero_chance: 0.3}
  stand_chance: 0.05
  duration: [3.0, 7.0]
  # A command succeeds when its mean scores, exp(-(error / score_width)^2), pass both thresholds.
  score_width: 0.5
  planar_threshold: 0.7
  yaw_threshold: 0.6
  weight_gain: 0.2 # a success adds this to the weight of its bin and of the neighbours, up to 1

observations: # a term takes `scale`, and in the actor `noise`, in place of its declared ones
  actor:
    base_ang_vel: {}
    projected_gravity: {}
    joint_pos: {}
    joint_vel: {}
    last_action: {}
    command: {}
    gait_clock: {}
  critic: # true values, without noise, offsets or bias
    base_ang_vel: {}
    projected_gravity: {}
    joint_pos: {}
    joint_vel: {}
    last_action: {}
    command: {}
    gait_clock: {}
    base_lin_vel: {}
    base_height: {}
    foot_height: {}
    foot_contact: {}
    friction: {}
    payload: {}
    com_shift: {}
    motor: {}
    latency: {}
  estimated: # learnt from the actor's history, and fed to the actor
    base_lin_vel: {}
    base_height: {}
    foot_height: {}
    friction: {}
    payload: {}
    motor: {}
    latency: {}

rewards:
  track_velocity: {weight: 1.0, width: 0.5}
  track_velocity_fine: {fn: track_velocity, weight: 1.8, width: 0.2, ramp_from: 0.0}
  velocity_error: {weight: -1.0} # still has a slope far from the command, where the bell curves are flat
  track_yaw_rate: {weight: 0.5, width: 0.5}
  track_yaw_rate_fine: {fn: track_yaw_rate, weight: 0.8, width: 0.2, ramp_from: 0.0}
  foot_swing: {weight: 1.5, height: 0.07, width: 0.04}
  foot_drag: {weight: -0.3}
  alive: {weight: 2.0}
  tilt: {weight: -3.0}
  base_height: {weight: -40.0} # at a quarter of this, some seeds settle into a crouch that tracks badly and falls often
  leg_spread: {weight: -0.15}
  joint_limits: {weight: -5.0, margin: 0.1}
  # At full strength from the start, these would teach the robot to stand still.
  vertical_speed: {weight: -0.7, ramp_from: 0.15}
  roll_pitch_rate: {weight: -0.03, ramp_from: 0.15}
  action_rate: {weight: -0.01, ramp_from: 0.15}
  power: {weight: -0.003, ramp_from: 0.15}
  foot_slip: {weight: -0.15, ramp_from: 0.15}
  stand_pose: {weight: -0.2, ramp_from: 0.15}

terminations:
  tilted: {angle: 1.05}
  collapsed: {fraction: 0.5}

randomisation: # uniform, for each env
  friction: [0.2, 1.15]
  payload: [-2.0, 4.5] # kg on the base
  com_shift: [-0.03, 0.03] # m, each axis
  stiffness: [0.9, 1.1] # times kp
  damping: [0.8, 2.0] # times kd: 0.4 to 1.0 at the Go1's 0.5, whose real motors act nearer 0.8
  motor_strength: [0.9, 1.1] # times the torque and its limit, each joint
  joint_friction: [0.0, 1.2] # times the robot's
  encoder_offset: [-0.02, 0.02] # rad, each joint
  imu_tilt: [-0.05, 0.05] # rad, roll and pitch
  gyro_bias: [-0.02, 0.02] # rad/s, each axis
  latency: [0.0, 0.04] # s, from target to motor. Not uniform: half of the draws fall in the range's first quarter
  held_stiffness: [0.25, 1.3] # times the kp of any joints that the policy does not drive, in place of `stiffness`
  held_damping: [0.6, 3.0]

pushes: {interval: 4.0, speed: 3.8, ramp_from: 0.15} # mean seconds between pushes; the largest, in m/s
spawn: {joint_pos: 0.15, velocity: 0.3} # largest offsets from standing at rest
