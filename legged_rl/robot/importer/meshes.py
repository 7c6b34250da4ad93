"""Finding and reading the meshes that a robot file names."""

import os
from functools import cached_property
from itertools import islice
from pathlib import Path, PurePosixPath
from urllib.parse import unquote

import numpy as np
import trimesh

from legged_rl.errors import UserError, one_line

MAX_MESH_BYTES = 200_000_000
MAX_FOLDERS = 10_000  # that are searched
ANCESTORS = 4  # of the robot file's folder, any of which may be its package
DESCRIPTION_FOLDERS = ("urdf", "urdfs", "robots", "mjcf", "xml", "xmls")  # which lie beside a package's meshes


class MeshFinder:
    def __init__(self, folder: Path) -> None:
        self._folder = folder.resolve()

    def find(self, reference: str, *folders: Path) -> Path | None:
        """Looks for the file as written, from `folders`.

        It then tries the path's end from a folder above, and at last the file's name beneath the robot's folder.
        """
        written = PurePosixPath(reference.replace("\\", "/").split("://")[-1])
        parts = [part for part in PurePosixPath(unquote(str(written))).parts if part not in ("/", "..")]
        above = [self._folder, *self._folder.parents[:ANCESTORS]]
        paths = [folder / written for folder in (*folders, self._folder)]
        paths += [folder.joinpath(*parts[start:]) for start in range(len(parts) - 1) for folder in above]
        if found := next(filter(os.path.isfile, paths), None):
            return found
        namesakes = self._by_name.get(parts[-1].lower(), []) if parts else []
        return max(namesakes, key=lambda path: len(set(parts) & set(path.parts)), default=None)

    @cached_property
    def _by_name(self) -> dict[str, list[Path]]:
        top = self._folder.parent if self._folder.name.lower() in DESCRIPTION_FOLDERS else self._folder
        files: dict[str, list[Path]] = {}
        for folder, _, names in sorted(islice(os.walk(top), MAX_FOLDERS)):
            for name in names:
                files.setdefault(name.lower(), []).append(Path(folder, name))
        return files


def read_mesh(path: Path) -> tuple[np.ndarray, np.ndarray]:
    """Vertices and faces. MuJoCo itself reads neither DAE nor STL as text."""
    if path.stat().st_size > MAX_MESH_BYTES:
        raise UserError(f"{path} is larger than the limit of {MAX_MESH_BYTES:,} bytes")
    try:
        scene = trimesh.load_scene(path, skip_materials=True)
        mesh = trimesh.util.concatenate(
            [
                trimesh.Trimesh(trimesh.transform_points(part.vertices, transform), part.faces)
                for transform, name in map(scene.graph.get, scene.graph.nodes_geometry)
                if isinstance(part := scene.geometry[name], trimesh.Trimesh)
            ]
        )
        units = next((part.units for part in scene.geometry.values() if part.units), None)
        vertices = mesh.vertices * (trimesh.units.unit_conversion(units, "meters") if units else 1)
    except Exception as error:  # each format's reader has errors of its own
        raise UserError(f"cannot read the mesh {path}: {one_line(error)[:100]}") from None
    if len(vertices) < 4:
        raise UserError(f"cannot read the mesh {path}: it holds no solid")
    return vertices, mesh.faces
