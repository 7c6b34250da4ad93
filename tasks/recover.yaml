# Get up from any pose, gently. Its own terms are in legged_rl/task/recovery.py.
extends: blank
name: recover
episode_length: 4.0
ramp: 0.7
# A target stays within 0.84 rad of its joint, which bounds the torque and the speed whatever the pose.
relative_actions: true
action_limit: 2.4

recipe:
  all:
    sim.collisions: all
    # Soft and well damped. A joint that lies beyond every target would else whip round, whatever the policy does.
    robot.kp: ${legged_rl.divide:${robot.max_kp},3}
    robot.kd: ${robot.max_kd}
    model.initial_std: 1.6
    algo.symmetry: false # a symmetric policy that lies symmetrically on its back cannot choose a side
    algo.rollout_steps: 24
    algo.gamma: 0.99
    algo.lam: 0.95
    algo.entropy_weight: [0.005, 0.003, 0.0, -0.01]
    algo.calm_emphasis: [0.0]
  cpu:
    iterations: 2400
    model.actor: [128, 128]
    model.critic: [128, 128]

resets:
  fallen: {on_back: 0.3, unchanged: 0.05} # the shares that start flat on the back, and standing

reward_floor: null # no fall ends an episode, so none can pay
rewards:
  upright: {weight: 3.0}
  rise: {weight: 2.0}
  regain_pose: {weight: 3.0, width: 0.3}
  feet_down: {weight: 2.0}
  # At full strength from the start, these would teach the robot to lie still.
  joint_vel: {weight: -0.025, ramp_from: 0.02}
  roll_pitch_rate: {weight: -0.25, ramp_from: 0.02}
  vertical_speed: {weight: -3.0, ramp_from: 0.02}
  torques: {weight: -0.0005, ramp_from: 0.1}
  action_rate: {weight: -0.017, ramp_from: 0.1}
  impact: {weight: -0.01, bodies: "*", force: 150.0, ramp_from: 0.1}
  joint_limits: {weight: -1.0, margin: 0.05}
  power_surge: null
  alive: null
  tilt: null
  base_height: null
  leg_spread: null

terminations: {}

success: {fn: standing, angle: 0.2, fraction: 0.8, limp: 1.5, within: 3.0, hold: 1.0}
