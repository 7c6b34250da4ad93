name: go2
base: trunk
feet: [FR_foot, FL_foot, RR_foot, RL_foot]
mirror: {FR_: FL_, RR_: RL_}
default_joint_pos: {'?R_hip_joint': -0.1, '?L_hip_joint': 0.1, 'F?_thigh_joint': 0.8, 'R?_thigh_joint': 1.0, '*_calf_joint': -1.5}
joint_range:
  '*_hip_joint': [-1.047, 1.047]
  F?_thigh_joint: [-1.571, 3.491]
  R?_thigh_joint: [-0.524, 4.538]
  '*_calf_joint': [-2.723, -0.838]
target_range:
  '*_hip_joint': [-1.047, 1.047]
  F?_thigh_joint: [-1.571, 3.491]
  R?_thigh_joint: [-0.524, 4.538]
  '*_calf_joint': [-2.723, -0.838]
torque_limit: {'*': 23.7, '*_calf_joint': 45.43}
armature: {'*': 0.005, '*_calf_joint': 0.025}
joint_friction: {'*': 0.2, '*_calf_joint': 0.8}
kp: 20.0
kd: 0.5
max_kp: 60.0
max_kd: 2.0
action_scale: 0.45
speed_limit: {'*': 30.1, '*_calf_joint': 15.7}
power_limit: null
joint_damping: 0.12
motor_strength: 1.0
latency: 0.0
quadruped:
  trunk:
    mass: 6.921
    com: [0.0211, 0.0, -0.0054]
    inertia: [0.02448, 0.09808, 0.107]
  hip:
    mass: 0.678
    com: [-0.0054, 0.0019, 0.0]
    inertia: [0.00048, 0.000884, 0.000596]
  thigh:
    mass: 1.152
    com: [-0.0037, -0.0223, -0.0327]
    inertia: [0.00584, 0.0058, 0.00103]
  calf:
    mass: 0.194
    com: [0.0044, -0.0008, -0.1352]
    inertia: [0.001393, 0.001414, 4.2e-05]
  trunk_size: [0.376, 0.094, 0.114]
  hip_offset: [0.1934, 0.0465, 0.0]
  thigh_offset: [0.0, 0.0955, 0.0]
  thigh_length: 0.213
  calf_length: 0.213
  hip_radius: 0.045
  thigh_radius: 0.015
  calf_radius: 0.012
  foot_radius: 0.022
mjcf: null
