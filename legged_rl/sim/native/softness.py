"""How far a constraint gives way."""

from dataclasses import dataclass

import mujoco
import numpy as np

from legged_rl.sim.native.algebra import Scalar


@dataclass(frozen=True)
class Softness:
    """MuJoCo's constraint model: a force f gives the acceleration -damping v - stiffness r - compliance f."""

    stiffness: Scalar  # 1/s^2
    damping: Scalar  # 1/s
    compliance: Scalar  # 1/kg, or 1/(kg m^2) at a joint

    @staticmethod
    def of(solref: np.ndarray, impedance: float, inverse_weight: float, dt: float) -> "Softness":
        """The impedance is taken as constant, where MuJoCo's rises over the first millimetre."""
        impedance = float(np.clip(impedance, mujoco.mjMINIMP, mujoco.mjMAXIMP))
        if solref[0] > 0:
            time_constant, ratio = max(solref[0], 2 * dt), solref[1]
            stiffness, damping = 1 / (time_constant * ratio) ** 2, 2 / time_constant
        else:
            stiffness, damping = -solref
        compliance = (1 - impedance) / impedance * inverse_weight
        return Softness(float(stiffness / impedance), float(damping / impedance), float(compliance))


@dataclass(frozen=True)
class Surface:
    """What a shape brings to its contacts. The defaults are MuJoCo's, which the ground has."""

    solref: tuple[float, float] = (0.02, 1.0)
    impedance: float = 0.95
    priority: int = 0
    inverse_weight: float = 0.0

    @staticmethod
    def of(model: mujoco.MjModel, geom: int) -> "Surface":
        shape, weight = model.geom(geom), model.body_invweight0[model.geom_bodyid[geom], 0]
        return Surface(tuple(shape.solref), shape.solimp[1], shape.priority[0], weight)

    def against(self, other: "Surface", dt: float) -> Softness:
        """The mean of the two, unless one has priority. Of two `solref`, one that is given directly wins."""
        mixed = [side for side in (self, other) if side.priority == max(self.priority, other.priority)]
        solrefs = np.array([pair.solref for pair in mixed])
        solref = solrefs.mean(0) if (solrefs[:, 0] > 0).all() else solrefs.min(0)
        impedance = float(np.mean([pair.impedance for pair in mixed]))
        return Softness.of(solref, impedance, self.inverse_weight + other.inverse_weight, dt)
