"""A G1, over DDS."""

from collections.abc import Callable, Generator
from typing import Any, ClassVar

import numpy as np

from legged_rl.deploy.hardware import G1, G1_KNEES, G1_LEG, G1_STRAIGHT
from legged_rl.deploy.links.link import Reading, Trouble
from legged_rl.deploy.links.unitree import COMMANDS, STATES, UNLOADED, UnitreeLink, topics_of

JOINTS, LEGS = len(G1.joints), slice(2 * len(G1_LEG))
HANG = 2.0  # s for which the legs must carry no weight, on every look, before a release
LIMP = 1.5  # N m. A robot with no more at any joint of its legs is not balancing on them


class G1Link(UnitreeLink):
    """Each command must repeat the state's `mode_machine`. So even a link that only damps listens to the state."""

    hardware = G1
    topics: ClassVar["dict[str, Any]"] = topics_of("unitree_hg")

    def __init__(self, bus: Any, now: "Callable[[], float]") -> None:
        super().__init__(bus, now)
        self._mode_machine: "int | None" = None
        self.read()

    def send(self, target: np.ndarray, kp: Any, kd: Any) -> None:
        """`mode_pr` stays 0, in which the ankles' and the waist's angles are their pitch and roll."""
        if self._mode_machine is None:
            self.read()
        motors = {"mode": [1] * JOINTS, "q": target, "kp": np.zeros(JOINTS) + kp, "kd": np.zeros(JOINTS) + kd}
        values: "dict[str, Any]" = {f"motor_cmd.{name}": value for name, value in motors.items()}
        self._bus.write(COMMANDS, self.topics[COMMANDS].encode({"mode_machine": self._mode_machine or 0, **values}))

    def _unload(self) -> "Generator[str, None, bool]":
        loaded_at = self._now()
        while self._now() - loaded_at < HANG:
            yield "Unitree's controller is released once the robot hangs from its rope"
            pos, _, torque = self._joints
            weighed = pos[G1_KNEES].min() > G1_STRAIGHT and G1.support(pos, torque) < UNLOADED
            if not (weighed or np.abs(torque[LEGS]).max() < LIMP):
                loaded_at = self._now()
        return True

    def _foot_counts(self, data: bytes) -> np.ndarray:
        return np.zeros(0)

    def _readings(self, data: bytes) -> "list[Reading]":
        state = self.topics[STATES]
        self._mode_machine = int(state.field(data, "mode_machine")[0])
        codes = state.field(data, "motor_state.motorstate")[:JOINTS]
        faults = [
            Trouble(f"the motor of {G1.joints[own]} reports the fault {codes[own]:#x}") for own in codes.nonzero()[0]
        ]
        return [*super()._readings(data), *faults[:1]]
