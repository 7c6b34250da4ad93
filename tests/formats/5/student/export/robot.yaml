name: go1
base: trunk
feet: [FR_foot, FL_foot, RR_foot, RL_foot]
mirror: {FR_: FL_, RR_: RL_}
default_joint_pos: {'*_hip_joint': 0.0, '*_thigh_joint': 0.9, '*_calf_joint': -1.8}
joint_range:
  '*_hip_joint': [-0.863, 0.863]
  '*_thigh_joint': [-0.686, 4.501]
  '*_calf_joint': [-2.818, -0.888]
target_range:
  '*_hip_joint': [-1.047, 1.047]
  '*_thigh_joint': [-0.663, 2.966]
  '*_calf_joint': [-2.721, -0.837]
torque_limit: {'*': 23.7, '*_calf_joint': 35.55}
armature: 0.005
joint_friction: {'*': 0.3, '*_calf_joint': 1.0}
kp: 35.0
kd: 0.5
max_kp: 60.0
max_kd: 2.0
action_scale: 0.35
speed_limit: {'*': 30.1, '*_calf_joint': 20.06}
power_limit: 900.0
joint_damping: 0.0
motor_strength: 1.0
latency: 0.0
quadruped:
  trunk:
    mass: 5.204
    com: [0.0223, 0.002, -0.0005]
    inertia: [0.01681, 0.06301, 0.07166]
  hip:
    mass: 0.68
    com: [-0.0049, -0.0076, 0.0]
    inertia: [0.000399, 0.000733, 0.000468]
  thigh:
    mass: 1.009
    com: [-0.003, -0.0193, -0.0305]
    inertia: [0.004599, 0.004689, 0.000817]
  calf:
    mass: 0.196
    com: [0.0043, 0.001, -0.1462]
    inertia: [0.001484, 0.001498, 3.6e-05]
  trunk_size: [0.376, 0.094, 0.114]
  hip_offset: [0.1881, 0.04675, 0.0]
  thigh_offset: [0.0, 0.08, 0.0]
  thigh_length: 0.213
  calf_length: 0.213
  hip_radius: 0.045
  thigh_radius: 0.015
  calf_radius: 0.01
  foot_radius: 0.023
mjcf: null
