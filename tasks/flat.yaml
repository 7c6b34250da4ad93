# Walk on flat ground and recover from hard pushes within the robot's power cut-off, after a minute of training.
# velocity.yaml explains each setting.
extends: velocity
name: flat

recipe:
  all:
    algo.rollout_steps: 16
    algo.gamma: 0.962 # higher, it falls less and tracks worse
    algo.lam: 0.93
    algo.normalise_values: true
    # It ends below 0, to shrink the noise. Noise slows a robot, so one that learnt with much walks too fast without it.
    algo.entropy_weight: [0.01, 0.008, 0.002, -0.01, -0.03]
    algo.target_kl: [0.025, 0.018, 0.012, 0.008, 0.003]
    algo.calm_emphasis: [0.0, 0.0, 0.4, 0.9]
    algo.regression_rate: 0.004
    algo.regression_decay: [1.0, 0.7, 0.05]
    sim.dt: 0.005 # a policy that knows only 10 ms steps walks too fast in finer physics
  cpu:
    iterations: 700
    algo.epochs: 1
    algo.minibatches: 8
    model.actor: [64, 64]
    model.critic: [96, 64]
    model.estimator: [32, 32]

ramp: 0.5

# A push takes the sum below 0 for a moment. Floored there, violent recoveries would cost nothing.
reward_floor: -20.0
rewards:
  track_velocity_fine: {weight: 2.8}
  velocity_error: {weight: -0.5}
  foot_swing: {height: 0.075}
  foot_drag: {weight: -0.5}
  alive: {weight: 6.0} # so that a fall costs far more than any recovery
  base_height: {weight: -60.0}
  vertical_speed: {weight: -0.35}
  action_rate: {weight: -0.015}
  power: {weight: -0.0035}
  power_surge: {weight: -4.5, share: 0.45, ramp_from: 0.15}

randomisation: # nearly centred on the nominal robot, since the policy walks at the asked speed on the average one
  friction: [0.25, 1.15]
  payload: [-2.5, 4.5]
  damping: [0.5, 1.6]
  joint_friction: [0.0, 1.3]

pushes: {interval: 2.6, speed: 4.7} # rarer or gentler, it tracks better and falls more

biped: # what changes for a robot with two feet. A G1 learns it in about seven minutes
  recipe:
    all: {algo.gamma: 0.96, algo.lam: 0.9, algo.calm_emphasis: [0.0, 0.0, 0.2, 0.4]}
    cpu: {iterations: 3800, model.actor: [128, 128], model.critic: [128, 128], model.estimator: [64, 32]}
    gpu: {iterations: 1000}
  gait_frequency: 3.3 # slower, it falls after more pushes
  commands:
    vx: {range: [-2.3, 2.7], start: [-0.9, 1.5]} # only a robot that has learnt to run can run a hard push out
    stand_chance: 0.2
  observations: # without its clock, a standing robot does not step when it is pushed
    actor: &clock {gait_clock: {standing: 1.0}, moving: {}}
    critic: *clock
  rewards:
    alive: {weight: 30.0}
    track_velocity: {weight: 2.0}
    velocity_error: {weight: -3.0} # it tells a good recovery from a bad one long before a fall does
    track_yaw_rate: {weight: 1.5}
    track_yaw_rate_fine: {weight: 1.5}
    yaw_rate_error: {weight: -1.0} # exploration shakes a light pelvis by more than the bell curves' widths
    foot_swing: {weight: 4.0, height: 0.031, width: 0.015, gentleness: 1.0} # with less weight, it never lifts a foot
    foot_drag: {weight: -1.5}
    hard_landing: {weight: -20.0, height: 0.012, ramp_from: 0.0}
    sole_tilt: {weight: -2.0}
    feet_crossing: {weight: -2.0, share: 1.0} # on a narrower track, it falls after sideways pushes
    tilt: {weight: -8.0}
    base_height: {weight: -200.0}
    excess_height: {weight: -30.0, share: 0.975} # seeds that settle on straight knees fall after many more pushes
    leg_spread: {weight: -0.5}
    upper_body_pose: {weight: -1.0}
    action_rate: {weight: -0.1, ramp_from: 0.5}
    stand_motion: {weight: -0.1, ramp_from: 0.0}
  terminations:
    tilted: {angle: 0.8}
    collapsed: {fraction: 0.65}
  randomisation:
    friction: [0.3, 1.15]
    latency: [0.0, 0.035]
  pushes: {interval: 3.5, speed: 4.0}
