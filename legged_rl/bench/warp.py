"""MuJoCo Warp, stepping the bare reference's robots. Needs the `warp` extra."""

import mujoco
import mujoco_warp
import numpy as np
import warp

from legged_rl.bench.bare import ROBOTS, SUBSTEPS, bare_scene

CONTACTS, CONSTRAINTS = 16, 96  # room for each robot


class BareWarp:
    """Steps the bare scene in MuJoCo Warp. On CUDA a control step is replayed as a graph, as its authors advise."""

    def __init__(self, device: str) -> None:
        warp.config.log_level = warp.LOG_ERROR
        warp.set_device(device)
        model, qpos, targets = bare_scene()
        start = mujoco.MjData(model)
        start.qpos[:] = qpos
        self._model = mujoco_warp.put_model(model)
        self._model.opt.warn_overflow = 0  # or it prints a line whenever a solve takes all of its four iterations
        self.data = mujoco_warp.put_data(model, start, nworld=ROBOTS, nconmax=CONTACTS, njmax=CONSTRAINTS)
        self._targets = [warp.array(target.astype(np.float32)) for target in targets]
        self._graph = None
        if device == "cuda":
            self._control_step()  # which compiles its kernels
            with warp.ScopedCapture() as capture:
                self._control_step()
            self._graph = capture.graph

    def __call__(self) -> None:
        for target in self._targets:
            warp.copy(self.data.ctrl, target)
            if self._graph:
                warp.capture_launch(self._graph)
            else:
                self._control_step()
        warp.synchronize()

    def _control_step(self) -> None:
        for _ in range(SUBSTEPS):
            mujoco_warp.step(self._model, self.data)
