"""Inertias that a real body can have."""

from xml.etree.ElementTree import Element

import numpy as np

from legged_rl.robot.importer.document import Document

URDF_KEYS = ("ixx", "iyy", "izz", "ixy", "ixz", "iyz")
ENTRIES = ([0, 1, 2, 0, 0, 1], [0, 1, 2, 1, 2, 2])  # of the matrix, in the order of those keys and of `fullinertia`
TINY = 1e-12  # kg m^2


def possible(inertia: np.ndarray, least: float = TINY) -> np.ndarray:
    """The nearest inertia whose mass has a second moment of at least `least` along every direction."""
    moments, axes = np.linalg.eigh(np.trace(inertia) / 2 * np.eye(3) - inertia)
    spread = (axes * moments.clip(min=max(least, 1e-4 * moments[-1]))) @ axes.T
    return np.trace(spread) * np.eye(3) - spread


def combined(masses: np.ndarray, centres: np.ndarray, inertias: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
    """The mass, its centre and the inertia about that, of parts that are fixed to each other."""
    centre = np.average(centres, 0, masses)
    spread = np.einsum("p,pi,pj->ij", masses, centres - centre, centres - centre)
    return float(masses.sum()), centre, inertias.sum(0) + np.trace(spread) * np.eye(3) - spread


def repair(document: Document, inertial: Element) -> bool:
    """Rewrites a URDF's or an MJCF's <inertial> so that MuJoCo takes it. Returns whether it was impossible."""
    if document.is_urdf:
        weight, tensor = (_child(inertial, tag) for tag in ("mass", "inertia"))
        mass = document.numbers(weight, "value", 1)[0] if "value" in weight.attrib else 0.0
        values = [document.numbers(tensor, key, 1)[0] if key in tensor.attrib else 0.0 for key in URDF_KEYS]
    else:
        key, count = ("fullinertia", 6) if "fullinertia" in inertial.attrib else ("diaginertia", 3)
        mass = document.numbers(inertial, "mass", 1)[0]
        values = [*(document.numbers(inertial, key, count) if key in inertial.attrib else []), *[0.0] * 6][:6]
    inertia = np.zeros((3, 3))
    inertia[ENTRIES] = inertia[ENTRIES[::-1]] = np.nan_to_num(values, posinf=0, neginf=0)
    mended, sound = possible(inertia), 0 <= mass < np.inf and np.isfinite(values).all()
    texts, mass_text = [str(value) for value in mended[ENTRIES]], str(mass if 0 <= mass < np.inf else 0)
    if document.is_urdf:
        weight.set("value", mass_text)
        tensor.attrib = dict(zip(URDF_KEYS, texts, strict=True))
    else:
        inertial.attrib |= {"mass": mass_text, key: " ".join(texts[:count])}
    return not sound or bool(np.abs(mended - inertia).max() > 1e-3 * np.abs(inertia).max() + 10 * TINY)


def _child(parent: Element, tag: str) -> Element:
    if parent.find(tag) is None:
        parent.append(Element(tag))
    return parent.findall(tag)[0]
