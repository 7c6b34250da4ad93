"""The user's file as MuJoCo compiles it: every link kept, and without what only serves looks, sensors or a scene."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path, PureWindowsPath
from xml.etree.ElementTree import Element

import mujoco
import numpy as np

from legged_rl.errors import UserError, unknown
from legged_rl.robot.importer import inertia
from legged_rl.robot.importer.document import Document
from legged_rl.robot.importer.findings import Findings, listing
from legged_rl.robot.importer.meshes import MeshFinder, read_mesh

LIMITS = {"links": 500, "moving joints": 100, "shapes": 2000}
MJCF_SECTIONS = ("compiler", "default", "asset", "worldbody", "actuator")
MJCF_UNUSED = (
    *("texture", "material", "hfield", "skin", "camera", "light", "site", "plugin", "composite", "flexcomp"),
    "lengthrange",
)
GEOMETRY = {"xyz", "rpy", "pos", "quat", "euler", "axis", "fromto", "size", "radius", "length", "scale"}
STANDING = re.compile("home|stand|default|nominal", re.IGNORECASE)


@dataclass(frozen=True)
class Source:
    """A compiled robot file, in which every body and joint has a name. A shape collides if its `contype` is 1."""

    name: str
    kind: str  # urdf or mjcf
    model: mujoco.MjModel
    rest: np.ndarray  # qpos, of the keyframe if there is one
    keyframe: str | None
    speed_limits: dict[str, float]
    missing: dict[str, str]  # for each body whose collision mesh was not found, a sentence that says so


def load_source(path: Path, findings: Findings) -> Source:
    document = Document(path)
    root = document.root
    links = root.findall("link") if document.is_urdf else list(root.iter("body"))
    _refuse_over_limit(path, "links", len(links))  # before MuJoCo follows a chain of them
    if root.findall("joint/mimic") or root.findall("equality/*"):
        findings.problems.append("The file couples joints or closes loops, which is not simulated: each joint is free.")
    if root.findall("actuator/*[@tendon]"):
        findings.problems.append("The file drives tendons, which are not simulated: each joint gets its own motor.")
    mended = [link for link in links for part in link.findall("inertial") if inertia.repair(document, part)]
    if mended:
        names = listing(link.get("name", "a body") for link in mended)
        findings.repairs.append(f"Impossible inertia, repaired with the nearest that a real body can have: {names}.")
    keys = sorted(root.findall("keyframe/key[@qpos]"), key=lambda key: not STANDING.search(key.get("name", "")))
    paired = {pair.get(key) for pair in root.findall("contact/pair") for key in ("geom1", "geom2")}
    meshes = _tidy_urdf(document) if document.is_urdf else _tidy_mjcf(document)
    speed_limits = {
        joint.get("name", ""): document.numbers(limit, "velocity", 1)[0]
        for joint in root.findall("joint")
        for limit in joint.findall("limit[@velocity]")
    }
    document.refuse_non_finite(GEOMETRY)

    spec = document.to_spec()
    for kind, parts in (("links", spec.bodies[1:]), ("moving joints", spec.joints), ("shapes", spec.geoms)):
        _refuse_over_limit(path, kind, len(parts))
    compiler = spec.compiler
    compiler.fusestatic = compiler.discardvisual = compiler.alignfree = False
    compiler.boundmass, compiler.boundinertia = max(compiler.boundmass, 1e-9), max(compiler.boundinertia, 1e-13)
    for geom in spec.geoms:
        geom.contype, geom.conaffinity = int(bool(geom.contype or geom.conaffinity or geom.name in paired)), 0
    if document.is_urdf:
        _weigh_urdf(spec, findings)
    _name_all(spec)
    missing = _load_meshes(document, spec, meshes, findings)
    try:
        model = spec.compile()
    except ValueError as error:
        raise document.refusal(error) from None
    rest, keyframe = model.qpos0.copy(), None
    if keys and len(qpos := document.numbers(keys[0], "qpos")) == model.nq and np.isfinite(qpos).all():
        rest, keyframe = np.array(qpos), keys[0].get("name", "0")
    elif keys:
        findings.repairs.append(f"The keyframe is left out, since it does not have the model's {model.nq} numbers.")
    name = root.get("name") or root.get("model") or path.stem
    return Source(name, "urdf" if document.is_urdf else "mjcf", model, rest, keyframe, speed_limits, missing)


def _refuse_over_limit(path: Path, kind: str, count: int) -> None:
    if count > LIMITS[kind]:
        raise UserError(f"{path} has more than the limit of {LIMITS[kind]:,} {kind}")


def _tidy_urdf(document: Document) -> dict[str, tuple[Element, str]]:
    """Returns the element and the path of each mesh, by the name that MuJoCo will give it."""
    root, meshes = document.root, {}
    _remove(root, lambda child: child.tag not in ("link", "joint", "mujoco"))
    for link in root.findall("link"):
        _remove(link, lambda child: child.tag != "inertial" and not (child.tag == "collision" and child.findall("*/*")))
    for joint in root.findall("joint"):
        _remove(joint, lambda child: child.tag not in ("parent", "child", "origin", "axis", "limit", "dynamics"))
        joint[:] = {child.tag: child for child in reversed(joint)}.values()  # as in ROS, the first of each counts
        if joint.get("type") in ("floating", "planar"):
            joint.set("type", "fixed")
        for limit in joint.findall("limit[@effort]"):
            if not 0 < document.numbers(limit, "effort", 1)[0] < np.inf:  # Gazebo's -1 means no limit
                del limit.attrib["effort"]
    _check_names(document)
    for index, mesh in enumerate(root.iter("mesh")):
        meshes[f"mesh{index}"] = mesh, mesh.get("filename", "")
        mesh.set("filename", f"mesh{index}.stl")
    return meshes


def _check_names(document: Document) -> None:
    """Checks a URDF's names, since MuJoCo's own messages give neither the link nor the line."""
    names: dict[str, set[str]] = {"link": set(), "joint": set()}
    for element in [*document.root.findall("link"), *document.root.findall("joint")]:
        if (name := element.get("name", "")) in names[element.tag]:
            raise UserError(f"{document.where(element)}: there is another {element.tag} called '{name}'")
        names[element.tag].add(name)
        for end in element.findall("*[@link]"):
            if end.attrib["link"] not in names["link"]:
                raise UserError(f"{document.where(end)}: {unknown('link', end.attrib['link'], names['link'])}")


def _tidy_mjcf(document: Document) -> dict[str, tuple[Element, str]]:
    """Strips an MJCF of what training does not use. Returns the element and the path of each mesh, by its name."""
    root, meshes = document.root, {}
    _remove(root, lambda child: child.tag not in MJCF_SECTIONS)
    for element in root.iter():
        _remove(element, lambda child: child.tag in MJCF_UNUSED or child.get("type") in ("plane", "hfield", "sdf"))
        element.attrib.pop("material", None)
    for section in root.findall("worldbody"):
        _remove(section, lambda child: child.tag == "geom")
    for section in root.findall("actuator"):
        for motor in section.findall("*[@jointinparent]"):  # the same, for a hinge
            motor.set("joint", motor.attrib.pop("jointinparent"))
        _remove(section, lambda child: "joint" not in child.attrib)
    for model in root.findall("asset/model[@file]"):
        model.set("file", str((document.folder_of(model) / model.attrib["file"]).resolve()))
    for mesh in root.findall("asset/mesh[@file]"):
        name = mesh.attrib.setdefault("name", PureWindowsPath(mesh.attrib["file"]).stem)
        meshes[name] = mesh, mesh.attrib["file"]
    return meshes


def _remove(parent: Element, unwanted: Callable[[Element], bool]) -> None:
    parent[:] = [child for child in parent if not unwanted(child)]


def _weigh_urdf(spec: mujoco.MjSpec, findings: Findings) -> None:
    """Makes a link without <inertial> massless, as URDF has it. MuJoCo would give its shapes the density of water."""
    if any(body.mass > 0 for body in spec.bodies):
        spec.compiler.inertiafromgeom = mujoco.mjtInertiaFromGeom.mjINERTIAFROMGEOM_AUTO
        for geom in spec.geoms:
            geom.density = 0
    else:
        spec.compiler.inertiafromgeom = mujoco.mjtInertiaFromGeom.mjINERTIAFROMGEOM_TRUE
        findings.problems.append("No link has a mass, so each is as heavy as its shapes would be if full of water.")


def _load_meshes(
    document: Document, spec: mujoco.MjSpec, meshes: dict[str, tuple[Element, str]], findings: Findings
) -> dict[str, str]:
    """Loads the meshes that collide, and those from which an MJCF takes a body's mass. Returns a source's `missing`."""
    missing: dict[str, str] = {}
    finder, folder, lost = MeshFinder(document.path.parent), document.path.parent / spec.compiler.meshdir, []
    read = cache(read_mesh)
    always_weighed = spec.compiler.inertiafromgeom == mujoco.mjtInertiaFromGeom.mjINERTIAFROMGEOM_TRUE
    for mesh in [mesh for mesh in spec.meshes if mesh.name in meshes]:
        element, reference = meshes[mesh.name]
        users = [geom for geom in spec.geoms if geom.meshname == mesh.name]
        collides = any(geom.contype for geom in users)
        massive = [geom for geom in users if geom.mass > 0 or (np.isnan(geom.mass) and geom.density > 0)]
        weighed = [geom.parent.name for geom in massive if always_weighed or not geom.parent.explicitinertial]
        if path := (collides or weighed) and finder.find(reference, folder, document.folder_of(element)):
            mesh.uservert, mesh.userface = (array.ravel().tolist() for array in read(path))
            mesh.file = mesh.content_type = ""
            if not weighed:
                mesh.inertia = mujoco.mjtMeshInertia.mjMESH_INERTIA_SHELL  # which any surface has
            continue
        message = (
            f"{document.where(element)}: the collision mesh '{reference}' is missing. "
            f"Put it anywhere beneath {document.path.resolve().parent}"
        )
        if collides and weighed:
            raise UserError(message)
        missing |= {geom.parent.name: message for geom in users if geom.contype}
        lost += weighed
        for unused in (*users, mesh):
            spec.delete(unused)
    if lost:
        findings.problems.append(
            f"Mass is missing, since it comes from visual meshes that are not there: {listing(lost)}."
        )
    return missing


def _name_all(spec: mujoco.MjSpec) -> None:
    for kind, parts in (("body", spec.bodies), ("joint", spec.joints)):
        taken = {part.name for part in parts}
        for index, part in enumerate(parts):
            part.name = part.name or unused_name(f"{kind}_{index}", taken)


def unused_name(name: str, taken: set[str]) -> str:
    return unused_name(f"{name}_", taken) if name in taken else name
