"""A program that draws `poses.npy` of `model.mjb` in the folder that it is given, as raw RGB into its output.

It has a process of its own because MuJoCo picks its OpenGL back end on import, and a bad driver can crash.
"""

import sys
from pathlib import Path

import mujoco
import numpy as np


def main(folder: Path) -> None:
    model = mujoco.MjModel.from_binary_path(str(folder / "model.mjb"))
    data, camera, view = mujoco.MjData(model), mujoco.MjvCamera(), model.vis.global_
    camera.distance, camera.azimuth, camera.elevation = model.stat.extent, view.azimuth, view.elevation
    with mujoco.Renderer(model, view.offheight, view.offwidth) as renderer:
        for row in np.load(folder / "poses.npy"):
            camera.lookat[:], data.qpos[:] = row[:3], row[3:]
            data.mocap_pos[0] = row[:3]
            mujoco.mj_kinematics(model, data)
            mujoco.mj_comPos(model, data)
            mujoco.mj_camlight(model, data)
            renderer.update_scene(data, camera)
            sys.stdout.buffer.write(renderer.render().tobytes())


if __name__ == "__main__":
    main(Path(sys.argv[1]))
