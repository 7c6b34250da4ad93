# Unitree Go1, from the figures that Unitree publishes. SI units; x forward, y left, z up.
name: go1

quadruped: # the trunk and the front-left leg; inertias are xx, yy, zz about the centre of mass
  trunk: {mass: 5.204, com: [0.0223, 0.002, -0.0005], inertia: [0.01681, 0.06301, 0.07166]}
  hip: {mass: 0.680, com: [-0.0049, -0.0076, 0.0], inertia: [0.000399, 0.000733, 0.000468]}
  thigh: {mass: 1.009, com: [-0.0030, -0.0193, -0.0305], inertia: [0.004599, 0.004689, 0.000817]}
  calf: {mass: 0.196, com: [0.0043, 0.0010, -0.1462], inertia: [0.001484, 0.001498, 0.000036]} # with the foot
  trunk_size: [0.376, 0.094, 0.114]
  hip_offset: [0.1881, 0.04675, 0.0]
  thigh_offset: [0.0, 0.08, 0.0]
  thigh_length: 0.213
  calf_length: 0.213
  hip_radius: 0.045
  thigh_radius: 0.015
  calf_radius: 0.010
  foot_radius: 0.023

base: trunk
feet: [FR_foot, FL_foot, RR_foot, RL_foot]
mirror: {FR_: FL_, RR_: RL_} # swapping these parts of a name gives the joint or foot on the other side

# One value for every joint, or values by name pattern. A later pattern overrides an earlier one.
default_joint_pos: {"*_hip_joint": 0.0, "*_thigh_joint": 0.9, "*_calf_joint": -1.8}
joint_range: {"*_hip_joint": [-0.863, 0.863], "*_thigh_joint": [-0.686, 4.501], "*_calf_joint": [-2.818, -0.888]}
# The real robot clamps targets to this, so a policy that aims further would lose torque there.
target_range: {"*_hip_joint": [-1.047, 1.047], "*_thigh_joint": [-0.663, 2.966], "*_calf_joint": [-2.721, -0.837]}
torque_limit: {"*": 23.7, "*_calf_joint": 35.55}
speed_limit: {"*": 30.1, "*_calf_joint": 20.06} # rad/s, at which a motor has no driving torque left
power_limit: 900.0 # W, summed over the joints, above which the robot cuts its motors
joint_friction: {"*": 0.3, "*_calf_joint": 1.0}
armature: 0.005
# `legged-rl fit` finds those two for your own robot, and these three.
joint_damping: 0.0 # N m s/rad, on top of kd
motor_strength: 1.0 # times the torque that is asked of a motor, and its limit
latency: 0.0 # s from a target to the motors. A task's or a trial's latency comes on top of it
kp: 35.0
kd: 0.5

max_kp: 60.0 # stiffer gains are refused, in training and in evaluation
max_kd: 2.0
action_scale: 0.35 # rad of target for one unit of action
