"""Small robot files, written for the tests."""

import math

DOG_LEGS = {"FR": (1, -1), "FL": (1, 1), "RR": (-1, -1), "RL": (-1, 1)}
DOG_MASS = 6 + 0.1 + 4 * (0.5 + 0.8 + 0.2 + 0.05)
TRUNK_BOX = '<box size="0.4 0.12 0.1"/>'
CAMERA_INERTIA = (0.001, 0.001, 0.005)  # the third is more than the other two together


def link(name, mass=None, inertia=(0.001,) * 3, shape=None, at="0 0 0"):
    """`at` is the middle of its mass and of its shape."""
    origin, (xx, yy, zz) = f'<origin xyz="{at}"/>', inertia
    parts = [f'<visual><geometry><mesh filename="package://gone/meshes/{name}.dae"/></geometry></visual>']
    if mass:
        tensor = f'<inertia ixx="{xx}" iyy="{yy}" izz="{zz}" ixy="0" ixz="0" iyz="0"/>'
        parts.append(f'<inertial>{origin}<mass value="{mass}"/>{tensor}</inertial>')
    if shape:
        parts.append(f"<collision>{origin}<geometry>{shape}</geometry></collision>")
    return "\n".join([f'<link name="{name}">', *parts, "</link>"])


def joint(name, parent, child, xyz, axis=None, limits=None, effort=25, rpy="0 0 0"):
    ends = f'lower="{limits[0]}" upper="{limits[1]}" ' if limits else ""
    motor = f'<axis xyz="{axis}"/><limit {ends}effort="{effort}" velocity="21"/>' if axis else ""
    return (
        f'<joint name="{name}" type="{"revolute" if axis else "fixed"}"><parent link="{parent}"/>'
        f'<child link="{child}"/><origin xyz="{xyz}" rpy="{rpy}"/>{motor}</joint>'
    )


def dog(legs=tuple(DOG_LEGS), flipped=(), effort=25, unit=1, extra=""):
    """A massless root, a camera with an impossible inertia, and feet on fixed joints. Thigh and shin are 0.2 m.

    The joints of the `flipped` legs turn the other way. `unit` multiplies the distances between joints.
    """
    parts = [
        *(link("footprint"), joint("mount", "footprint", "trunk", "0 0 0.3")),
        link("trunk", 6, (0.02, 0.08, 0.09), TRUNK_BOX),
        *(link("caméra", 0.1, CAMERA_INERTIA), joint("eye", "trunk", "caméra", "0 0 0.05")),
        *(link("bumper", shape='<sphere radius="0.04"/>'), joint("nose", "trunk", "bumper", "0.2 0 0")),
    ]
    for leg in legs:
        (x, y), sign, down = DOG_LEGS[leg], -1 if leg in flipped else 1, f"0 0 {-0.2 * unit}"
        hip, thigh, shin, foot = (f"{leg}_{part}" for part in ("hip", "thigh", "shin", "foot"))
        rod, thin = '<cylinder radius="0.012" length="0.2"/>', (0.003, 0.003, 0.0002)
        parts += [
            *(link(hip, 0.5), link(thigh, 0.8, thin, rod, "0 0 -0.1"), link(shin, 0.2, thin, rod, "0 0 -0.1")),
            link(foot, 0.05, (1e-5,) * 3, '<sphere radius="0.02"/>'),
            joint(
                f"{leg}_roll", "trunk", hip, f"{0.2 * x * unit} {0.05 * y * unit} 0", f"{sign} 0 0", (-0.8, 0.8), effort
            ),
            joint(f"{leg}_pitch", hip, thigh, f"0 {0.08 * y * unit} 0", f"0 {sign} 0", None, effort),
            joint(f"{leg}_knee", thigh, shin, down, f"0 {sign} 0", sorted((-2.7 * sign, -0.6 * sign)), effort),
            joint(f"{leg}_ankle", shin, foot, down),
        ]
    return "\n".join(['<?xml version="1.0"?>', '<robot name="dög">', *parts, extra, "</robot>\n"])


def hexapod():
    """2.7 kg. Its legs stick out sideways, with names that tell nothing, and end without a link for the foot."""
    parts = [link("body", 1.44, (0.003, 0.01, 0.012), '<box size="0.3 0.12 0.05"/>')]
    for leg, (x, side) in enumerate((x, side) for x in (1, 0, -1) for side in (1, -1)):
        (a, b, c), (j, k, m) = ([f"{kind}{3 * leg + part}" for part in (1, 2, 3)] for kind in "lj")
        turn, thin = f"0 0 {side * (math.pi / 2 - 0.6 * x)}", (1e-5, 1e-4, 1e-4)
        parts += [
            link(a, 0.07, (2e-5,) * 3),
            link(b, 0.08, thin, '<box size="0.1 0.02 0.02"/>', "0.05 0 0"),
            link(c, 0.06, thin, '<box size="0.17 0.016 0.016"/>', "0.085 0 0"),
            joint(j, "body", a, f"{0.14 * x} {0.07 * side} 0", "0 0 1", (-0.9, 0.9), 4, turn),
            joint(k, a, b, "0.04 0 0", "0 1 0", (-1.5, 1.5), 4),
            joint(m, b, c, "0.1 0 0", "0 1 0", (0, 2.6), 4),
        ]
    return "\n".join(['<robot name="hexapod">', *parts, "</robot>\n"])


def strider():
    """3.3 kg, on two point feet. Each leg rolls, pitches, and bends a knee backwards. Thigh and shin are 0.17 m."""
    parts = [link("body", 2, (0.008, 0.008, 0.008), '<box size="0.14 0.14 0.16"/>', "0 0 0.05")]
    for side, y in (("left", 1), ("right", -1)):
        hip, thigh, shin, foot = (f"{side}_{part}" for part in ("hip", "thigh", "shin", "foot"))
        rod, thin = '<cylinder radius="0.01" length="0.17"/>', (4e-4, 4e-4, 3e-5)
        parts += [
            *(link(hip, 0.3, (2e-4,) * 3), link(thigh, 0.22, thin, rod, "0 0 -0.06")),
            *(link(shin, 0.1, thin, rod, "0 0 -0.085"), link(foot, 0.03, (4e-6,) * 3, '<sphere radius="0.016"/>')),
            joint(f"{side}_roll", "body", hip, f"0 {0.03 * y} -0.03", "1 0 0", (-0.7, 0.7), 8),
            joint(f"{side}_pitch", hip, thigh, f"0 {0.03 * y} 0", "0 1 0", (-1.2, 2), 8),
            joint(f"{side}_knee", thigh, shin, "0 0 -0.17", "0 1 0", (-2.4, 0), 8),
            joint(f"{side}_tip", shin, foot, "0 0 -0.17"),
        ]
    return "\n".join(['<robot name="strider">', *parts, "</robot>\n"])


def humanoid(sole='<box size="0.2 0.08 0.02"/>'):
    """22.4 kg, with a waist and two arms, and no link called a foot. Thigh and shin are 0.3 m.

    Each ankle is 5 cm up. The collision meshes of its pelvis, torso and thighs are gone.
    """
    gone, thin = '<mesh filename="package://gone/hull.stl"/>', (0.012, 0.012, 0.001)
    parts = [
        *(link("pelvis", 4, (0.02,) * 3, gone), link("torso", 6, (0.08, 0.07, 0.03), gone, "0 0 0.2")),
        joint("waist", "pelvis", "torso", "0 0 0.05", "0 1 0", (-0.5, 0.5), 60),
    ]
    for side, y in (("left", 1), ("right", -1)):
        chains = {  # from each link: a joint, its place, axis, limits and effort, and the link that it carries
            "pelvis": [
                ("hip_yaw", f"0 {0.1 * y} -0.1", "0 0 1", (-1, 1), 60, (0.5,)),
                ("hip_roll", "0 0 0", "1 0 0", (-0.7, 0.7), 90, (0.5,)),
                ("hip_pitch", "0 0 0", "0 1 0", (-2, 1.5), 90, (1.5, thin, gone, "0 0 -0.15")),
                ("knee", "0 0 -0.3", "0 1 0", (-0.1, 2.5), 120, (1.5, thin, None, "0 0 -0.15")),
                ("ankle_pitch", "0 0 -0.3", "0 1 0", (-0.9, 0.6), 40, (0.2, (1e-4,) * 3)),
                ("ankle_roll", "0 0 0", "1 0 0", (-0.4, 0.4), 40, (0.5, (0.001,) * 3, sole, "0.04 0 -0.04")),
            ],
            "torso": [
                ("shoulder", f"0 {0.2 * y} 0.3", "0 1 0", (-2, 2), 20, (1, thin, None, "0 0 -0.12")),
                ("elbow", "0 0 -0.25", "0 1 0", (-2, 0.1), 20, (0.5, (0.003, 0.003, 0.0003), None, "0 0 -0.12")),
            ],
        }
        for parent, chain in chains.items():
            for name, place, axis, limits, effort, body in chain:
                child = f"{side}_{name}_link"
                parts += [link(child, *body), joint(f"{side}_{name}", parent, child, place, axis, limits, effort)]
                parent = child
    return "\n".join(['<robot name="humanoid">', *parts, "</robot>\n"])


def mjcf_scene(folder, key="0 0.7 -1.4"):
    """A floor, a loose ball, and an included robot with torque motors of 2 x 12 N m and a visual mesh that is gone."""
    legs = "\n".join(
        f"""<body name="{leg}_hip" pos="{0.2 * x} {0.1 * y} 0"><joint name="{leg}_a" axis="1 0 0" range="-45 45"/>
        <geom size="0.03" mass="0.5"/>
        <body name="{leg}_thigh" euler="0 0 90"><joint name="{leg}_b" axis="1 0 0" range="-90 180"/>
        <geom type="capsule" fromto="0 0 0 0 0 -0.2" size="0.015" mass="0.5"/>
        <body name="{leg}_shin" pos="0 0 -0.2"><joint name="{leg}_c" axis="1 0 0" range="-160 -20"/>
        <geom type="capsule" fromto="0 0 0 0 0 -0.2" size="0.02" mass="0.25"/></body></body></body>"""
        for leg, (x, y) in DOG_LEGS.items()
    )
    motors = "".join(f'<motor joint="{leg}_{part}"/>' for leg in DOG_LEGS for part in "cab")
    (folder / "parts").mkdir(parents=True)
    (folder / "parts/pup.xml").write_text(f"""<mujoco>
        <default><joint armature="0.01" frictionloss="0.2" damping="1"/><motor gear="2" ctrlrange="-12 12"/></default>
        <asset><mesh file="shell.obj"/><texture name="fur" file="fur.png"/><material name="fur" texture="fur"/></asset>
        <worldbody><body name="torso" pos="0 0 0.5"><freejoint/><site name="imu"/>
        <inertial pos="0 0 0" mass="5" diaginertia="0.02 0.08 0.09"/><geom type="box" size="0.15 0.05 0.04"/>
        <geom type="mesh" mesh="shell" material="fur" contype="0" conaffinity="0"/>
        {legs}</body></worldbody>
        <actuator>{motors}</actuator><sensor><gyro site="imu"/></sensor>
        </mujoco>""")
    (folder / "scene.xml").write_text(f"""<mujoco model="pup"><include file="parts/pup.xml"/>
        <worldbody><light/><geom type="plane" size="0 0 1"/>
        <body pos="1 0 1"><freejoint/><geom size="0.1"/></body></worldbody>
        <keyframe><key name="home" qpos="0 0 0.3 1 0 0 0 {f"{key} " * 4} 1 0 1 1 0 0 0"/></keyframe></mujoco>""")
    return folder / "scene.xml"


def saved(folder, text, name="robot.urdf"):
    (folder / name).parent.mkdir(parents=True, exist_ok=True)
    (folder / name).write_text(text, encoding="utf-8")
    return folder / name
