"""Genesis, on CUDA or the CPU.

Stepping, resetting, pushing and reading never wait for the device, apart from the error check that `scene.step`
makes every tenth step. That rests on using masks with full-size values, slices in place of index lists, and live
views of the solver's arrays. The views are internal API, which is why the version of Genesis is pinned.
"""

import logging
import sys
from types import ModuleType
from typing import Any

import mujoco
import torch
from torch import Tensor

from legged_rl.errors import UserError
from legged_rl.robot.model import Robot
from legged_rl.robot.rotations import to_matrix
from legged_rl.settings.schema import SimConfig
from legged_rl.sim.collisions import box_shape, robot_spec
from legged_rl.sim.protocol import GROUND_FRICTION, MAX_SPEED, Dynamics, Physics
from legged_rl.terrain import Box, Terrain

JOINTS = slice(6, None)  # the robot is the scene's only moving entity, so its degrees of freedom are all there are
BOXES_PER_LINK = 48  # each link costs time in every env, and so does each box of a link that a robot is near
DYNAMICS_PERIOD = 0.24  # simulated s between changes of masses and gains, each of which costs several steps' time
HOPPER = (9, 0)  # its compute capability
GL_FIX = (
    "Genesis needs OpenGL and Xrender, but no display. On Debian or Ubuntu: "
    "apt-get install libgl1 libegl1 libegl-mesa0 libxrender1"
)


class GenesisSimulator:
    compiled = False

    def __init__(self, config: SimConfig, robot: Robot, terrain: Terrain, num_envs: int, device: torch.device) -> None:
        self.num_envs, self.device, self.dt = num_envs, device, config.dt
        gs = start_genesis(device)
        self._scene, self._entity = _build_scene(gs, config, robot, terrain, num_envs)
        self._solver = solver = self._scene.rigid_solver
        self._base = self._entity.get_link(robot.base).idx
        self._base_mass = solver.get_links_mass([self._base])
        self._base_com = solver.get_links_COM([self._base])
        self._feet, self._bodies = (
            torch.tensor([self._entity.get_link(name).idx for name in names], device=device)
            for names in (robot.feet, robot.body_names)
        )

        def view(field: Any) -> Tensor:
            return gs.utils.misc.qd_to_torch(field, transpose=True, copy=False)

        state = solver.dyn_state
        self._qpos, self._qvel = view(solver.rigid_info.qpos), view(state.dofs.vel)
        self._torque, self._contact_force = view(state.dofs.qf_applied)[:, JOINTS], view(state.links.contact_force)
        self._link_pos, self._link_quat = view(state.links.pos), view(state.links.quat)
        self._errors = view(solver._errno)
        self._everyone = torch.ones(num_envs, dtype=torch.bool, device=device)
        self._dynamics = Dynamics.nominal(robot.to(device), num_envs)
        self._steps = 0  # since the dynamics were last set

    @property
    def takes_dynamics(self) -> bool:
        return self._steps >= round(DYNAMICS_PERIOD / self.dt)

    def set_dynamics(self, mask: Tensor, dynamics: Dynamics) -> None:
        self._steps = 0
        self._dynamics = new = Dynamics(
            **{
                key: torch.where(mask[:, None], getattr(dynamics, key), old)
                for key, old in vars(self._dynamics).items()
            }
        )
        solver, geoms = self._solver, range(self._entity.geom_start, self._entity.geom_end)
        solver.set_geoms_friction_ratio(new.friction.repeat(1, len(geoms)), geoms)
        solver.set_links_mass(self._base_mass + new.payload, [self._base])
        solver.set_links_COM(self._base_com + new.com_shift[:, None], [self._base])
        solver.set_dofs_kp(new.kp, JOINTS)
        solver.set_dofs_kv(new.kd, JOINTS)
        solver.set_dofs_frictionloss(new.joint_friction, JOINTS)

    def reset(self, mask: Tensor, qpos: Tensor, qvel: Tensor) -> None:
        self._solver.set_dofs_velocity(qvel, envs_idx=mask, skip_forward=True)
        self._solver.set_qpos(qpos, envs_idx=mask)
        self._torque.masked_fill_(mask[:, None], 0)
        self._contact_force.masked_fill_(mask[:, None, None], 0)

    def skip_envs(self, mask: Tensor) -> None:
        """Does nothing, since Genesis steps all envs as one."""

    def push(self, velocity: Tensor) -> None:
        self._solver.set_dofs_velocity(self._qvel[:, :3] + velocity, slice(0, 3), envs_idx=self._everyone)

    def step(self, targets: Tensor, min_torque: Tensor, max_torque: Tensor) -> Tensor:
        self._solver.set_dofs_force_range(min_torque, max_torque, JOINTS)
        diverged, self._steps = ~targets.isfinite().all(2).all(0), self._steps + len(targets)
        for target in targets:
            self._solver.control_dofs_position(target, JOINTS)
            self._scene.step(update_visualizer=False)
            # A flag left standing would make a later step raise for the whole batch.
            diverged |= self._solver.get_error_envs_mask()
            self._errors.zero_()
        return diverged | ~(self._qvel.abs() < MAX_SPEED).all(1)

    def read(self) -> Physics:
        qpos, qvel = (view.clone(memory_format=torch.contiguous_format) for view in (self._qpos, self._qvel))
        return Physics(
            base_pos=qpos[:, :3],
            base_quat=qpos[:, 3:7],
            base_world_vel=qvel[:, :3],
            base_ang_vel=qvel[:, 3:6],
            joint_pos=qpos[:, 7:],
            joint_vel=qvel[:, JOINTS],
            joint_torque=self._torque.clone(memory_format=torch.contiguous_format),
            foot_pos=self._link_pos.index_select(1, self._feet),
            foot_vel=self._solver.get_links_vel().index_select(1, self._feet),
            foot_force=self._contact_force.index_select(1, self._feet),
            body_force=self._contact_force.index_select(1, self._bodies),
            foot_axes=to_matrix(self._link_quat.index_select(1, self._feet)),
            foot_ang_vel=self._solver.get_links_ang().index_select(1, self._feet),
            every_joint_pos=qpos[:, 7:],
        )

    def state_dict(self) -> dict[str, Tensor]:
        """Saves the motion without the solver's warm start, so a restored run goes on closely but not bit for bit."""
        return {"qpos": self._qpos.clone(), "qvel": self._qvel.clone()}

    def load_state_dict(self, state: dict[str, Tensor]) -> None:
        self.reset(self._everyone, state["qpos"].to(self.device), state["qvel"].to(self.device))


def start_genesis(device: torch.device) -> ModuleType:
    """Imports Genesis and starts it on `device`, once a process. It never falls back to another device."""
    instead = "sim=mujoco device=cuda, or device=cpu" if device.type == "cuda" else "sim=mujoco"
    excepthook = sys.excepthook
    try:
        import genesis as gs
    except Exception as error:  # a missing system library surfaces as any of several types
        fix = GL_FIX
        if isinstance(error, ModuleNotFoundError):
            fix = "Install it with `make install` or `pip install genesis-world==1.4.5`, on Python 3.11 to 3.13"
        raise UserError(f"Genesis cannot be imported ({error}). {fix}. Or pass {instead}.") from None
    finally:
        sys.excepthook = excepthook  # Genesis replaces it on import
    if not gs._initialized:
        try:
            gs.init(backend=gs.cuda if device.type == "cuda" else gs.cpu, logging_level=logging.ERROR, **_modes(device))
        except Exception as error:
            raise UserError(
                f"Genesis cannot start on {device.type} ({error}). Check the NVIDIA driver with nvidia-smi, and update "
                f"it if it is old. Or pass {instead}."
            ) from None
    if gs.device.type != device.type:
        raise UserError(f"Genesis already runs on {gs.device.type} in this process, and cannot move to {device.type}")
    return gs


def _modes(device: torch.device) -> dict[str, bool]:
    """The options of `gs.init`.

    Genesis's deterministic mode pins a solver that, before Hopper, syncs on every iteration.

    Without it, Genesis times both of its solvers and takes the quicker.
    """
    waits = device.type == "cuda" and torch.cuda.get_device_capability(device) < HOPPER
    return {"use_deterministic_algorithms": False} if waits else {}


def _build_scene(gs: ModuleType, config: SimConfig, robot: Robot, terrain: Terrain, num_envs: int) -> tuple[Any, Any]:
    scene = gs.Scene(
        sim_options=gs.options.SimOptions(dt=config.dt, gravity=tuple(config.gravity)),
        rigid_options=gs.options.RigidOptions(
            iterations=config.solver_iterations,
            ls_iterations=config.line_search_iterations,
            constraint_timeconst=0.02,  # MuJoCo's default
            enable_self_collision=config.self_collisions,
            enable_neutral_collision=True,  # `robot_spec` has chosen the pairs already
            batch_links_info=True,  # without these two, per-env values are written to all envs
            batch_dofs_info=True,
        ),
        vis_options=gs.options.VisOptions(rendered_envs_idx=[0]),
        show_viewer=False,
    )
    shapes = [gs.morphs.MJCF(file=_boxes_xml(terrain.boxes))] if terrain.boxes else []
    shapes.append(gs.morphs.Plane(pos=(0, 0, terrain.floor)))
    if (field := terrain.height_field) is not None:
        shapes.append(
            gs.morphs.Terrain(
                height_field=field.heights, horizontal_scale=field.cell, vertical_scale=1.0, pos=(*field.corner, 0)
            )
        )
    for shape in shapes:
        # Genesis gives each shape a distance grid, of up to 128^3 nodes by default, which these shapes never use.
        scene.add_entity(shape, material=gs.materials.Rigid(friction=GROUND_FRICTION, sdf_min_res=16, sdf_max_res=16))
    # Left to itself, Genesis gives a joint without armature 0.1 kg m^2.
    morph = gs.morphs.MJCF(file=robot_spec(robot, config).to_xml(), default_armature=None)
    entity = scene.add_entity(morph, material=gs.materials.Rigid(friction=1.0))
    for part in scene.entities:  # Genesis would apply an MJCF's contype only among the shapes of that file
        part._is_local_collision_mask = False
    try:
        scene.build(n_envs=num_envs)
    except Exception as error:
        on_gpu = gs.device.type == "cuda"
        if any(word in f"{error!r}" for word in ("GL", "OSMesa", "Xrender")):
            fix = GL_FIX
        elif on_gpu:
            fix = "Lower num_envs if the GPU is out of memory, or update the NVIDIA driver"
        else:
            raise
        instead = "sim=mujoco device=cuda, or device=cpu" if on_gpu else "sim=mujoco"
        raise UserError(f"Genesis cannot build the scene ({error}). {fix}. Or pass {instead}.") from None
    return scene, entity


def _boxes_xml(boxes: tuple[Box, ...]) -> str:
    """Boxes that follow each other lie close together, so they share a fixed link."""
    spec = mujoco.MjSpec()
    for first in range(0, len(boxes), BOXES_PER_LINK):
        link = spec.worldbody.add_body(name=f"boxes_{first}")
        for box in boxes[first : first + BOXES_PER_LINK]:
            link.add_geom(**box_shape(box))
    return str(spec.to_xml())
