"""The robot and the ground in a viser scene."""

import mujoco
import numpy as np
import trimesh
import viser

from legged_rl.terrain import HeightField, Terrain

SHOWN_GROUPS = range(3)  # as in MuJoCo's own viewer. Menagerie keeps collision shapes in group 3
OBSTACLE_COLOUR = (222, 189, 140)
GRID_CELL, GRID_SIZE = 0.5, 40  # m


class Scene:
    """The world moves under the robot, so that the robot stays in view however the user turns the camera."""

    def __init__(self, api: viser.SceneApi, model: mujoco.MjModel, joint_names: tuple[str, ...], height: float) -> None:
        self._api, self._model, self._data, self._height = api, model, mujoco.MjData(model), height
        self._slots = [*range(7), *(model.joint(name).qposadr[0] for name in joint_names)]
        self._world = api.add_frame("/world", show_axes=False)
        self._grid = api.add_grid(
            "/world/grid",
            GRID_SIZE,
            GRID_SIZE,
            cell_size=GRID_CELL,
            section_size=2 * GRID_CELL,
            fade_distance=15,
            cell_color=(200, 208, 220),
            section_color=(160, 172, 190),
            shadow_opacity=0.25,
        )
        self._bodies: dict[int, viser.FrameHandle] = {}
        for geom in map(model.geom, range(model.ngeom)):
            if (body := int(geom.bodyid[0])) and geom.group[0] in SHOWN_GROUPS:
                if body not in self._bodies:
                    self._bodies[body] = api.add_frame(f"/world/{body}", show_axes=False)
                mesh, colour = _mesh(model, geom), model.mat_rgba[geom.matid[0]] if geom.matid[0] >= 0 else geom.rgba
                api.add_mesh_simple(
                    f"/world/{body}/{geom.id}",
                    mesh.vertices,
                    mesh.faces,
                    color=colour[:3].astype(float),
                    flat_shading=True,
                    position=geom.pos,
                    wxyz=geom.quat,
                )
        self._obstacles: viser.MeshHandle | None = None
        self._level = 0.0

    def show_terrain(self, terrain: Terrain) -> None:
        if self._obstacles:
            self._obstacles.remove()
        parts = [trimesh.creation.box(box.size).apply_translation(box.centre) for box in terrain.boxes]
        parts += [_surface(terrain.height_field)] if terrain.height_field else []
        mesh = trimesh.util.concatenate(parts) if parts else None
        self._obstacles = mesh and self._api.add_mesh_simple(
            "/world/obstacles", mesh.vertices, mesh.faces, color=OBSTACLE_COLOUR, flat_shading=True, side="double"
        )

    def show_pose(self, pose: np.ndarray) -> None:
        """Moves the robot to a pose from `TrialRunner.pose`."""
        self._data.qpos[self._slots] = pose
        mujoco.mj_kinematics(self._model, self._data)
        self._level += 0.1 * (pose[2] - self._height - self._level)  # it follows a climb, but not each bounce
        self.origin = np.array([*pose[:2], self._level])  # the place in the world that is the scene's origin
        self._world.position = -self.origin
        self._grid.position = np.array([*(pose[:2] / (2 * GRID_CELL)).round() * 2 * GRID_CELL, 0])
        for body, frame in self._bodies.items():
            frame.position, frame.wxyz = self._data.xpos[body].copy(), self._data.xquat[body].copy()


def _mesh(model: mujoco.MjModel, geom: mujoco._structs._MjModelGeomViews) -> trimesh.Trimesh:
    kinds, size = mujoco.mjtGeom, geom.size
    match kinds(geom.type[0]):
        case kinds.mjGEOM_MESH:
            mesh = model.mesh(geom.dataid[0])
            vertices = model.mesh_vert[mesh.vertadr[0] :][: mesh.vertnum[0]]
            return trimesh.Trimesh(vertices, model.mesh_face[mesh.faceadr[0] :][: mesh.facenum[0]], process=False)
        case kinds.mjGEOM_BOX:
            return trimesh.creation.box(2 * size)
        case kinds.mjGEOM_CYLINDER:
            return trimesh.creation.cylinder(size[0], 2 * size[1])
        case kinds.mjGEOM_CAPSULE:
            return trimesh.creation.capsule(2 * size[1], size[0])
        case kind:
            return trimesh.creation.icosphere().apply_scale(size if kind == kinds.mjGEOM_ELLIPSOID else size[0])


def _surface(field: HeightField) -> trimesh.Trimesh:
    x, y = np.indices(field.heights.shape) * field.cell + np.reshape(field.corner, (2, 1, 1))
    ids = np.arange(field.heights.size).reshape(field.heights.shape)
    low, along, across, high = ids[:-1, :-1], ids[1:, :-1], ids[:-1, 1:], ids[1:, 1:]
    faces = np.stack([low, along, across, along, high, across], -1).reshape(-1, 3)
    return trimesh.Trimesh(np.stack([x, y, field.heights], -1).reshape(-1, 3), faces)
