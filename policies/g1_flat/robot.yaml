name: g1
base: pelvis
feet: [left_ankle_roll_link, right_ankle_roll_link]
mirror: {right_: left_}
default_joint_pos: {'*': 0.0, '*_hip_pitch_joint': -0.1, '*_knee_joint': 0.3, '*_ankle_pitch_joint': -0.2, '*_shoulder_pitch_joint': 0.3,
  left_shoulder_roll_joint: 0.25, right_shoulder_roll_joint: -0.25, '*_elbow_joint': 0.9}
joint_range:
  '*_hip_pitch_joint': [-2.53, 2.879]
  left_hip_roll_joint: [-0.523, 2.967]
  right_hip_roll_joint: [-2.967, 0.523]
  '*_hip_yaw_joint': [-2.757, 2.757]
  '*_knee_joint': [-0.087, 2.879]
  '*_ankle_pitch_joint': [-0.872, 0.523]
  '*_ankle_roll_joint': [-0.261, 0.261]
  waist_*: [-0.52, 0.52]
  waist_yaw_joint: [-2.618, 2.618]
  '*_shoulder_pitch_joint': [-3.089, 2.67]
  left_shoulder_roll_joint: [-1.588, 2.251]
  right_shoulder_roll_joint: [-2.251, 1.588]
  '*_shoulder_yaw_joint': [-2.618, 2.618]
  '*_elbow_joint': [-1.047, 2.094]
  '*_wrist_*': [-1.614, 1.614]
  '*_wrist_roll_joint': [-1.972, 1.972]
target_range:
  '*_hip_pitch_joint': [-2.53, 2.879]
  left_hip_roll_joint: [-0.523, 2.967]
  right_hip_roll_joint: [-2.967, 0.523]
  '*_hip_yaw_joint': [-2.757, 2.757]
  '*_knee_joint': [-0.087, 2.879]
  '*_ankle_pitch_joint': [-0.872, 0.523]
  '*_ankle_roll_joint': [-0.261, 0.261]
  waist_*: [-0.52, 0.52]
  waist_yaw_joint: [-2.618, 2.618]
  '*_shoulder_pitch_joint': [-3.089, 2.67]
  left_shoulder_roll_joint: [-1.588, 2.251]
  right_shoulder_roll_joint: [-2.251, 1.588]
  '*_shoulder_yaw_joint': [-2.618, 2.618]
  '*_elbow_joint': [-1.047, 2.094]
  '*_wrist_*': [-1.614, 1.614]
  '*_wrist_roll_joint': [-1.972, 1.972]
torque_limit: {'*': 25.0, '*_hip_*': 88.0, '*_hip_roll_*': 139.0, '*_knee_*': 139.0, '*_ankle_*': 35.0, waist_*: 35.0, waist_yaw_joint: 88.0,
  '*_wrist_pitch_*': 5.0, '*_wrist_yaw_*': 5.0}
armature: {'*': 0.00361, '*_hip_*': 0.01018, '*_hip_roll_*': 0.0251, '*_knee_*': 0.0251, '*_ankle_*': 0.00722, waist_*: 0.00722,
  waist_yaw_joint: 0.01018, '*_wrist_pitch_*': 0.00425, '*_wrist_yaw_*': 0.00425}
joint_friction: 0.1
kp: {'*': 100.0, '*_knee_*': 150.0, '*_ankle_*': 40.0, waist_*: 300.0, '*_shoulder_yaw_*': 50.0, '*_elbow_*': 50.0, '*_wrist_*': 20.0}
kd: {'*': 2.0, '*_knee_*': 4.0, waist_*: 3.0, '*_wrist_*': 1.0}
action_scale: {'*': 0.4, '*_hip_pitch_*': 0.55, '*_hip_roll_*': 0.35, '*_hip_yaw_*': 0.2, '*_ankle_roll_*': 0.2}
max_kp: 300.0
max_kd: 10.0
driven_joints: ['*_hip_*', '*_knee_*', '*_ankle_*']
speed_limit: {'*': 37.0, '*_hip_*': 32.0, '*_hip_roll_*': 20.0, '*_knee_*': 20.0, '*_ankle_*': 30.0, waist_*: 30.0, waist_yaw_joint: 32.0,
  '*_wrist_pitch_*': 22.0, '*_wrist_yaw_*': 22.0}
power_limit: null
joint_damping: null
motor_strength: 1.0
latency: 0.0
quadruped: null
mjcf: |
  <mujoco> <compiler angle="radian"/> <worldbody>
  <body name="pelvis"> <freejoint/>
    <inertial mass="3.814" pos="0 0 -0.076" diaginertia="0.0106 0.00931 0.00792"/>
    <geom type="capsule" size="0.075" fromto="0 -0.03 -0.075 0 0.03 -0.075"/>
    <body name="left_hip_pitch_link" pos="0 0.0645 -0.1027"> <joint name="left_hip_pitch_joint" axis="0 1 0"/>
      <inertial mass="1.35" pos="0.0027 0.0478 -0.0261" fullinertia="0.00181 0.00142 0.00128 0 0 0.000171"/>
    <body name="left_hip_roll_link" pos="0 0.052 -0.0305" euler="0 -0.1749 0"> <joint name="left_hip_roll_joint" axis="1 0 0"/>
      <inertial mass="1.52" pos="0.0298 -0.001 -0.0879" fullinertia="0.00238 0.00241 0.00166 0 -0.000391 0"/>
    <body name="left_hip_yaw_link" pos="0.025 0 -0.1241"> <joint name="left_hip_yaw_joint" axis="0 0 1"/>
      <inertial mass="1.702" pos="-0.0577 -0.011 -0.1508" fullinertia="0.00578 0.00761 0.00315 -0.000541 -0.00239 -0.000707"/>
      <geom type="capsule" size="0.05" fromto="-0.02 0 0.03 -0.07 0 -0.15"/>
    <body name="left_knee_link" pos="-0.0783 0.0021 -0.1773" euler="0 0.1749 0"> <joint name="left_knee_joint" axis="0 1 0"/>
      <inertial mass="1.932" pos="0.0055 0.004 -0.1207" fullinertia="0.0113 0.0113 0.00152 0 0 -0.000715"/>
      <geom type="capsule" size="0.04" fromto="0 0 -0.03 0 0 -0.24"/>
    <body name="left_ankle_pitch_link" pos="0 0 -0.3"> <joint name="left_ankle_pitch_joint" axis="0 1 0"/>
      <inertial mass="0.074" pos="-0.0073 0 0.0111" diaginertia="0.0000084 0.0000189 0.0000126"/>
    <body name="left_ankle_roll_link" pos="0 0 -0.0176"> <joint name="left_ankle_roll_joint" axis="1 0 0"/>
      <inertial mass="0.608" pos="0.0265 0 -0.0164" diaginertia="0.000223 0.00162 0.00167"/>
      <geom type="box" size="0.085 0.03 0.012" pos="0.035 0 -0.023"/>
    </body></body></body></body></body></body>
    <body name="right_hip_pitch_link" pos="0 -0.0645 -0.1027"> <joint name="right_hip_pitch_joint" axis="0 1 0"/>
      <inertial mass="1.35" pos="0.0027 -0.0478 -0.0261" fullinertia="0.00181 0.00142 0.00128 0 0 -0.000171"/>
    <body name="right_hip_roll_link" pos="0 -0.052 -0.0305" euler="0 -0.1749 0"> <joint name="right_hip_roll_joint" axis="1 0 0"/>
      <inertial mass="1.52" pos="0.0298 0.001 -0.0879" fullinertia="0.00238 0.00241 0.00166 0 -0.000391 0"/>
    <body name="right_hip_yaw_link" pos="0.025 0 -0.1241"> <joint name="right_hip_yaw_joint" axis="0 0 1"/>
      <inertial mass="1.702" pos="-0.0577 0.011 -0.1508" fullinertia="0.00578 0.00761 0.00315 0.000541 -0.00239 0.000707"/>
      <geom type="capsule" size="0.05" fromto="-0.02 0 0.03 -0.07 0 -0.15"/>
    <body name="right_knee_link" pos="-0.0783 -0.0021 -0.1773" euler="0 0.1749 0"> <joint name="right_knee_joint" axis="0 1 0"/>
      <inertial mass="1.932" pos="0.0055 -0.004 -0.1207" fullinertia="0.0113 0.0113 0.00152 0 0 0.000715"/>
      <geom type="capsule" size="0.04" fromto="0 0 -0.03 0 0 -0.24"/>
    <body name="right_ankle_pitch_link" pos="0 0 -0.3"> <joint name="right_ankle_pitch_joint" axis="0 1 0"/>
      <inertial mass="0.074" pos="-0.0073 0 0.0111" diaginertia="0.0000084 0.0000189 0.0000126"/>
    <body name="right_ankle_roll_link" pos="0 0 -0.0176"> <joint name="right_ankle_roll_joint" axis="1 0 0"/>
      <inertial mass="0.608" pos="0.0265 0 -0.0164" diaginertia="0.000223 0.00162 0.00167"/>
      <geom type="box" size="0.085 0.03 0.012" pos="0.035 0 -0.023"/>
    </body></body></body></body></body></body>
    <body name="waist_yaw_link"> <joint name="waist_yaw_joint" axis="0 0 1"/>
      <inertial mass="0.214" pos="0.0035 0 0.018" diaginertia="0.000107 0.000104 0.000162"/>
    <body name="waist_roll_link" pos="-0.004 0 0.044"> <joint name="waist_roll_joint" axis="1 0 0"/>
      <inertial mass="0.086" pos="0 0 0" diaginertia="0.00000708 0.00000634 0.00000824"/>
    <body name="torso_link"> <joint name="waist_pitch_joint" axis="0 1 0"/>
      <inertial mass="7.817" pos="0.002 0 0.1846" fullinertia="0.122 0.11 0.0275 0 -0.00374 0"/>
      <geom type="box" size="0.07 0.1 0.13" pos="0.005 0 0.16"/>
      <geom type="sphere" size="0.075" pos="0.01 0 0.405"/>
      <body name="left_shoulder_pitch_link" pos="0.004 0.1002 0.2478" euler="0.2793 0 0"> <joint name="left_shoulder_pitch_joint" axis="0 1 0"/>
        <inertial mass="0.718" pos="0 0.0359 -0.0116" diaginertia="0.000429 0.000453 0.000423"/>
      <body name="left_shoulder_roll_link" pos="0 0.038 -0.0138" euler="-0.2792 0 0"> <joint name="left_shoulder_roll_joint" axis="1 0 0"/>
        <inertial mass="0.643" pos="-0.0002 0.0073 -0.0632" diaginertia="0.000618 0.000691 0.000389"/>
      <body name="left_shoulder_yaw_link" pos="0 0.0062 -0.1032"> <joint name="left_shoulder_yaw_joint" axis="0 0 1"/>
        <inertial mass="0.734" pos="0.0108 -0.0029 -0.072" fullinertia="0.000999 0.00106 0.000435 0 0.000141 0"/>
        <geom type="capsule" size="0.035" fromto="0 0 0.09 0.01 0 -0.07"/>
      <body name="left_elbow_link" pos="0.0158 0 -0.0805"> <joint name="left_elbow_joint" axis="0 1 0"/>
        <inertial mass="0.6" pos="0.065 0.0045 -0.0101" diaginertia="0.000289 0.000415 0.00042"/>
        <geom type="capsule" size="0.03" fromto="0.01 0 -0.01 0.15 0 -0.01"/>
      <body name="left_wrist_roll_link" pos="0.1 0.0019 -0.01"> <joint name="left_wrist_roll_joint" axis="1 0 0"/>
        <inertial mass="0.08544" pos="0.0171 0.0005 0" diaginertia="0.0000482 0.0000372 0.0000548"/>
      <body name="left_wrist_pitch_link" pos="0.038 0 0"> <joint name="left_wrist_pitch_joint" axis="0 1 0"/>
        <inertial mass="0.484" pos="0.023 -0.0011 -0.0011" diaginertia="0.000166 0.00043 0.00043"/>
      <body name="left_wrist_yaw_link" pos="0.046 0 0"> <joint name="left_wrist_yaw_joint" axis="0 0 1"/>
        <inertial mass="0.2546" pos="0.0708 0.0002 0.0016" diaginertia="0.00015 0.000643 0.00056"/>
        <geom type="capsule" size="0.03" fromto="0.04 0 0 0.12 0 0"/>
      </body></body></body></body></body></body></body>
      <body name="right_shoulder_pitch_link" pos="0.004 -0.1002 0.2478" euler="-0.2793 0 0"> <joint name="right_shoulder_pitch_joint" axis="0 1 0"/>
        <inertial mass="0.718" pos="0 -0.0359 -0.0116" diaginertia="0.000429 0.000453 0.000423"/>
      <body name="right_shoulder_roll_link" pos="0 -0.038 -0.0138" euler="0.2792 0 0"> <joint name="right_shoulder_roll_joint" axis="1 0 0"/>
        <inertial mass="0.643" pos="-0.0002 -0.0073 -0.0632" diaginertia="0.000618 0.000691 0.000389"/>
      <body name="right_shoulder_yaw_link" pos="0 -0.0062 -0.1032"> <joint name="right_shoulder_yaw_joint" axis="0 0 1"/>
        <inertial mass="0.734" pos="0.0108 0.0029 -0.072" fullinertia="0.000999 0.00106 0.000435 0 0.000141 0"/>
        <geom type="capsule" size="0.035" fromto="0 0 0.09 0.01 0 -0.07"/>
      <body name="right_elbow_link" pos="0.0158 0 -0.0805"> <joint name="right_elbow_joint" axis="0 1 0"/>
        <inertial mass="0.6" pos="0.065 -0.0045 -0.0101" diaginertia="0.000289 0.000415 0.00042"/>
        <geom type="capsule" size="0.03" fromto="0.01 0 -0.01 0.15 0 -0.01"/>
      <body name="right_wrist_roll_link" pos="0.1 -0.0019 -0.01"> <joint name="right_wrist_roll_joint" axis="1 0 0"/>
        <inertial mass="0.08544" pos="0.0171 -0.0005 0" diaginertia="0.0000482 0.0000372 0.0000548"/>
      <body name="right_wrist_pitch_link" pos="0.038 0 0"> <joint name="right_wrist_pitch_joint" axis="0 1 0"/>
        <inertial mass="0.484" pos="0.023 0.0011 -0.0011" diaginertia="0.000166 0.00043 0.00043"/>
      <body name="right_wrist_yaw_link" pos="0.046 0 0"> <joint name="right_wrist_yaw_joint" axis="0 0 1"/>
        <inertial mass="0.2546" pos="0.0708 -0.0002 0.0016" diaginertia="0.00015 0.000643 0.00056"/>
        <geom type="capsule" size="0.03" fromto="0.04 0 0 0.12 0 0"/>
      </body></body></body></body></body></body></body>
    </body></body></body>
  </body>
  </worldbody> </mujoco>
