"""The model for every engine: a floating base, one body for each moving link and each foot, and no meshes.

With the joints at zero, every body has the base's axes. Joints keep the file's names, signs and zeros.
"""

from typing import Any
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

import numpy as np

from legged_rl.robot.importer import shapes
from legged_rl.robot.importer.anatomy import Anatomy
from legged_rl.robot.importer.findings import Findings, listing
from legged_rl.robot.importer.frame import Frame
from legged_rl.robot.importer.inertia import ENTRIES, combined, possible
from legged_rl.robot.importer.source import unused_name

FOOT_SHARE = 0.005  # of its link's mass, since Genesis reports contact by body and so a foot must be one
MASSLESS, TOKEN_MASS = 1e-6, 1e-3  # of the robot's mass: below which a link has none, and what it then gets
THINNEST = 0.005  # of a leg's length: the least spread of a link's mass


def simple_mjcf(anatomy: Anatomy, frame: Frame, findings: Findings) -> str:
    model, data = anatomy.model, anatomy.data
    root = Element("mujoco")
    SubElement(root, "compiler", angle="radian")
    length = max(leg.length for leg in anatomy.legs)
    balls = {int(model.jnt_bodyid[leg.joints[-1]]): leg for leg in anatomy.legs}
    elements, origins = {-1: SubElement(root, "worldbody")}, {-1: np.zeros(3)}
    notes: dict[str, list[str]] = {}
    for link in dict.fromkeys([anatomy.base, *model.jnt_bodyid[anatomy.joints].tolist()]):
        joints = [joint for joint in anatomy.joints if model.jnt_bodyid[joint] == link]
        parent = anatomy.link_of(model.body_parentid[link]) if joints else -1
        origin = origins[link] = frame.place(data.xanchor[joints[0]]) if joints else np.zeros(3)
        body = elements[link] = _add(elements[parent], "body", name=model.body(link).name, pos=origin - origins[parent])
        for joint in joints:
            place = {"pos": frame.place(data.xanchor[joint]) - origin} if joint != joints[0] else {}
            _add(body, "joint", name=model.joint(joint).name, axis=data.xaxis[joint] @ frame.axes, **place)

        leg = balls.get(link)
        ball = shapes.Ball(frame.place(leg.ball.centre) - origin, leg.ball.radius) if leg else None
        if leg and leg.sole:
            ball = shapes.Ball(leg.sole.centre - origin, leg.sole.half_sizes[2])
        own_body = leg is not None and leg.foot != model.body(link).name
        mass, centre, inertia = _weigh(anatomy, frame, link, length, notes)
        centre = centre - origin
        if ball and own_body:
            parts = np.array([mass, -FOOT_SHARE * mass]), np.array([centre, ball.centre]), inertia[None]
            mass, centre, inertia = combined(*parts)
        inertia = possible(inertia, mass * (THINNEST * length) ** 2)
        _add(body, "inertial", mass=mass, pos=centre, fullinertia=inertia[ENTRIES])

        points = frame.place(shapes.surface(model, data, anatomy.shapes(anatomy.parts(link)))) - origin
        if set(anatomy.parts(link)).intersection(anatomy.shapeless):
            points = np.vstack([points, centre + shapes.corners_of_mass(mass, inertia)])
        if not joints:
            _add(body, "freejoint", name=unused_name("root", {model.joint(joint).name for joint in anatomy.joints}))
            hips = frame.place(data.xanchor[[leg.joints[0] for leg in anatomy.legs]])
            _add(body, "geom", **shapes.box(points if len(points) else hips, 0.05 * length))
        elif len(points) and not (leg and leg.sole) and (shape := shapes.capsule(points, ball)):
            _add(body, "geom", **shape)
        if leg and ball:
            if own_body:
                body, weight = _add(body, "body", name=leg.foot, pos=ball.centre), mass * FOOT_SHARE / (1 - FOOT_SHARE)
                _add(body, "inertial", mass=weight, pos=np.zeros(3), diaginertia=[0.4 * weight * ball.radius**2] * 3)
            if leg.sole:
                _add(body, "geom", type="box", size=leg.sole.half_sizes, pos=ball.centre * (not own_body))
            else:
                _add(body, "geom", type="sphere", size=ball.radius)
    findings.problems += [f"{note}: {listing(names)}." for note, names in notes.items()]
    ElementTree.indent(root)
    return ElementTree.tostring(root, "unicode") + "\n"


def _weigh(
    anatomy: Anatomy, frame: Frame, link: int, length: float, notes: dict[str, list[str]]
) -> tuple[float, np.ndarray, np.ndarray]:
    """The mass, centre of mass and inertia of a link with all that is fixed to it, in the base's frame.

    `notes` gets its name under what is wrong with it.
    """
    model, data, parts = anatomy.model, anatomy.data, anatomy.parts(link)
    axes = frame.axes.T @ data.ximat[parts].reshape(-1, 3, 3)
    inertias = np.einsum("pij,pj,pkj->pik", axes, model.body_inertia[parts], axes)
    mass, centre, inertia = combined(model.body_mass[parts], frame.place(data.xipos[parts]), inertias)
    total, span = (
        max(model.body_mass[anatomy.bodies].sum(), 1e-3),
        length + np.ptp(data.xanchor[anatomy.joints], 0).max(),
    )
    if mass < MASSLESS * total:
        note, mass = f"These move but have no mass, so each got {TOKEN_MASS:.1%} of the robot's", TOKEN_MASS * total
    elif np.trace(inertia) / 2 > mass * span**2:
        note = "Impossible inertia, so large that the mass would lie outside the robot, is replaced by a guess"
    elif np.trace(inertia) / 2 < 1e-3 * mass * (THINNEST * length) ** 2:
        note = "Impossible inertia, as if the mass were one point, is replaced by a guess"
    else:
        return mass, centre, inertia
    notes.setdefault(note, []).append(model.body(link).name)
    return mass, centre, mass * (0.15 * (span if link == anatomy.base else length)) ** 2 * np.eye(3)


def _add(parent: Element, tag: str, **values: object) -> Element:
    def text(key: str, value: Any) -> str:
        numbers = np.ravel(value) if "inertia" in key or key == "mass" else np.ravel(value).round(7)
        return " ".join(f"{number + 0:.6g}" for number in numbers)

    return SubElement(
        parent, tag, {key: value if isinstance(value, str) else text(key, value) for key, value in values.items()}
    )
