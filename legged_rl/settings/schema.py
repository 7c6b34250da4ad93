"""The typed schema of a run's config, with the bounds of every key.

The defaults of a run's keys are in `configs/`. Only the keys that a task's or a robot's file may leave out have their
defaults here.
"""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from typing import Annotated, Any, ClassVar
from xml.etree import ElementTree

from legged_rl.errors import UserError
from legged_rl.settings.modules import Place, place_of, places_in_gym_id
from legged_rl.settings.validate import Entries, Interval, NonEmpty, Pair, Section, Vector, above, one_of, within
from legged_rl.sim.engines import ENGINES, EVAL_ENGINES, REFERENCE_ENGINE, Engine

MAX_ENVS = 131_072
CONTROL_DT = (0.001, 1)  # s

Terms = Entries[Entries[Any]]  # term name -> its settings
Share = Annotated[float, within(0, 1)]
Factor = Annotated[float, within(0, 10)]
Length = Annotated[float, above(0, 10)]  # m
Radius = Annotated[float, above(0, 1)]  # m
Offset = Annotated[float, within(-10, 10)]
SmallOffset = Annotated[float, within(-1, 1)]
Speed = Annotated[float, within(-100, 100)]  # m/s or rad/s
Latency = Annotated[float, within(0, 0.5)]  # s
Units = Annotated[int, within(1, 8192)]  # of a layer
Steps = Annotated[int, within(1, 10_000)]
Iterations = Annotated[int, within(1, 10_000_000)]
Minutes = Annotated[float, above(0, 1e7)]
Seed = Annotated[int, within(0, 2**32 - 1)]
EnvCount = Annotated[int, within(1, MAX_ENVS)]
Device = Annotated[str, one_of(("cpu", "cuda"))]


@dataclass
class LinkConfig(Section):
    mass: Annotated[float, within(0.01, 1e4)]
    com: Vector[Offset]
    inertia: Vector[Annotated[float, above(0, 1e4)]]


@dataclass
class QuadrupedConfig(Section):
    """The dimensions of the trunk and the front-left leg. The other legs are reflections of that one."""

    trunk: LinkConfig
    hip: LinkConfig
    thigh: LinkConfig
    calf: LinkConfig
    trunk_size: Vector[Length]
    hip_offset: Vector[Offset]
    thigh_offset: Vector[Offset]
    thigh_length: Length
    calf_length: Length
    hip_radius: Radius
    thigh_radius: Radius
    calf_radius: Radius
    foot_radius: Radius


@dataclass
class RobotConfig(Section):
    """A field typed `Any` holds one value for all joints, or a mapping from name patterns to values."""

    name: str
    base: str
    feet: list[str]
    mirror: Entries[str]
    default_joint_pos: Any
    joint_range: Any
    target_range: Any
    torque_limit: Any
    armature: Any
    joint_friction: Any
    kp: Any
    kd: Any
    action_scale: Any
    max_kp: Annotated[float, above(0, 1e5)]
    max_kd: Annotated[float, above(0, 1e4)]
    driven_joints: list[str] = field(default_factory=lambda: ["*"])  # PD holds the others at their default angles
    speed_limit: Any = None
    power_limit: Annotated[float, above(0, 1e7)] | None = None
    # `legged-rl fit` finds the next three, and also the armature and the friction.
    joint_damping: Any = None  # N m s/rad, on top of kd. None keeps the damping in `mjcf`
    motor_strength: Any = 1.0  # scales the torque that is asked of a motor, and its limit
    latency: Latency = 0.0  # a task's or a trial's latency comes on top of it
    quadruped: QuadrupedConfig | None = None
    mjcf: str | None = None  # the XML text itself, so that a config needs no other file


@dataclass
class CommandConfig(Section):
    range: Interval[Speed]
    start: Interval[Speed]
    bins: Annotated[int, within(1, 101)]
    zero_chance: Share


@dataclass
class GaitsConfig(Section):
    names: list[str]
    frequency: Interval[Annotated[float, within(0.1, 20)]]
    stance_fraction: Interval[Annotated[float, within(0.05, 0.95)]]
    swing_height: Interval[Annotated[float, within(0, 2)]]
    body_height: Interval[Annotated[float, within(0.1, 3)]]
    pitch: Interval[Annotated[float, within(-1.5, 1.5)]]
    stance_length: Interval[Annotated[float, within(0, 3)]]
    stance_width: Interval[Annotated[float, within(0, 3)]]


@dataclass
class HeadingConfig(Section):
    gain: Annotated[float, above(0, 100)]
    chance: Share = 1.0


@dataclass
class CommandsConfig(Section):
    vx: CommandConfig
    vy: CommandConfig
    yaw_rate: CommandConfig
    duration: Interval[Annotated[float, within(0.001, 1e6)]]
    stand_chance: Share
    score_width: Annotated[float, above(0, 100)]
    planar_threshold: Share
    yaw_threshold: Share
    weight_gain: Share
    gaits: GaitsConfig | None = None
    heading: HeadingConfig | None = None
    own: Terms = field(default_factory=dict)  # commands that the user's functions draw


@dataclass
class RandomisationConfig(Section):
    friction: Interval[Annotated[float, within(0.01, 5)]]
    payload: Interval[Annotated[float, within(-1e3, 1e3)]]
    com_shift: Interval[SmallOffset]
    stiffness: Interval[Factor]
    damping: Interval[Factor]
    motor_strength: Interval[Annotated[float, within(0.01, 10)]]
    joint_friction: Interval[Factor]
    encoder_offset: Interval[SmallOffset]
    imu_tilt: Interval[SmallOffset]
    gyro_bias: Interval[Offset]
    latency: Interval[Latency]
    held_stiffness: Interval[Factor] = field(default_factory=lambda: [1.0, 1.0])
    held_damping: Interval[Factor] = field(default_factory=lambda: [1.0, 1.0])


@dataclass
class PushConfig(Section):
    interval: Annotated[float, above(0, 1e6)]
    speed: Annotated[float, within(0, 100)]
    ramp_from: Share


@dataclass
class SpawnConfig(Section):
    joint_pos: Annotated[float, within(0, 3)]
    velocity: Annotated[float, within(0, 10)]


@dataclass
class CameraConfig(Section):
    position: Vector[Offset]
    pitch: Annotated[float, within(-1.6, 1.6)]
    field_of_view: Pair[Annotated[float, above(0, 3)]]
    width: Annotated[int, within(1, 256)]
    height: Annotated[int, within(1, 256)]
    range: Interval[Annotated[float, within(0.01, 100)]]
    frame_rate: Annotated[float, within(0.1, 1000)]
    latency: Interval[Annotated[float, within(0, 1)]]
    noise: Annotated[float, within(0, 0.5)]
    dropout: Share


@dataclass
class ObservationsConfig(Section):
    actor: Terms
    critic: Terms
    estimated: Terms


@dataclass
class TaskConfig(Section):
    name: str
    commands: CommandsConfig
    observations: ObservationsConfig
    rewards: Terms
    terminations: Terms
    randomisation: RandomisationConfig
    pushes: PushConfig
    spawn: SpawnConfig
    control_dt: Annotated[float, within(*CONTROL_DT)]
    episode_length: Annotated[float, above(0, 1e6)]
    action_limit: Annotated[float, above(0, 100)]
    sensor_noise: Annotated[float, within(0, 100)]
    ramp: Share
    gait_frequency: Annotated[float, above(0, 20)] | None = None  # Hz. Without one there is no gait clock
    # A step's reward is clipped to this from below, except on a fall. At 0 falling never pays. None turns it off.
    reward_floor: Annotated[float, within(-1e6, 0)] | None = 0.0
    scale_to_robot: bool = True  # the task's numbers are for a Go1, and are scaled to the robot's size
    relative_actions: bool = False  # an action offsets the joint's current angle, and not its default angle
    torque_speed_curve: bool = False  # driving torque falls linearly to zero at the robot's speed_limit
    camera: CameraConfig | None = None
    student: Entries[Any] = field(default_factory=dict)
    actuator: Entries[Any] = field(default_factory=dict)
    resets: Terms = field(default_factory=dict)
    success: Entries[Any] = field(default_factory=dict)
    module_folders: list[str] = field(default_factory=list)  # where the user's functions were found


@dataclass
class TrialConfig(Section):
    """What an export keeps of a task that has its own measure of success."""

    success: Entries[Any]
    spawn: SpawnConfig
    resets: Terms
    terminations: Terms


@dataclass
class TileConfig(Section):
    share: Annotated[float, within(0, 1e6)]
    size: Interval[Annotated[float, within(0, 2)]]


@dataclass
class CrossingConfig(Section):
    chance: Share
    vx: Interval[Speed]
    yaw_rate: Interval[Speed]


@dataclass
class TerrainConfig(Section):
    tiles: Entries[TileConfig]
    crossing: CrossingConfig
    file: str | None
    levels: Annotated[int, within(1, 30)]
    start_level: Annotated[int, within(0, 29)]
    seed: Seed
    promote_above: Share
    demote_below: Share
    hardest_push: Share
    cell: Annotated[float, within(0.01, 10)]
    height: Annotated[float, above(0, 1000)]
    shuffle: Share


@dataclass
class SimConfig(Section):
    name: Annotated[str, one_of(ENGINES)]
    dt: Annotated[float, within(0.0001, 0.05)]
    collisions: Annotated[str, one_of(("feet", "all"))]
    solver_iterations: Annotated[int, within(1, 1000)]
    line_search_iterations: Annotated[int, within(1, 1000)] | None
    gravity: Vector[Annotated[float, within(-100, 100)]]
    lagged_feet: bool
    self_collisions: bool


@dataclass
class GymTaskConfig(Section):
    name: str
    id: str
    arguments: Entries[Any]
    episodes: Annotated[int, within(1, 100_000)]


@dataclass
class MemoryConfig(Section):
    cell: Annotated[str, one_of(("gru", "lstm"))]
    layers: NonEmpty[Units]


@dataclass
class ModelConfig(Section):
    actor_memory: MemoryConfig | None
    critic_memory: MemoryConfig | None
    actor: list[Units]
    critic: list[Units]
    estimator: list[Units]
    convolutions: list[Annotated[int, within(1, 1024)]]
    history: Annotated[int, within(1, 200)]
    actor_history: Annotated[int, within(1, 200)]
    initial_std: Annotated[float, within(0.01, 5)]


@dataclass
class AdaptationConfig(Section):
    encoder: list[Units]
    latent: Annotated[int, within(1, 1024)]
    handover: NonEmpty[Share]


@dataclass
class CuriosityConfig(Section):
    weight: NonEmpty[Annotated[float, within(0, 1e6)]]
    layers: list[Units]
    features: Annotated[int, within(1, 1024)]


@dataclass
class AlgoConfig(Section):
    symmetry: bool
    normalise_values: bool
    privileged_actor: bool
    adaptation: AdaptationConfig | None
    curiosity: CuriosityConfig
    batching: Annotated[str, one_of(("flat", "trajectories", "sequences", "chunks"))] | None
    chunk_length: Steps
    time_limits: Annotated[str, one_of(("truncation", "termination"))]
    rollout_steps: Steps
    epochs: Annotated[int, within(1, 100)]
    minibatches: Steps
    gamma: Share
    lam: Share
    reward_scale: Annotated[float, above(0, 1e6)]
    clip: Annotated[float, above(0, 10)]
    entropy_weight: NonEmpty[Annotated[float, within(-10, 10)]]
    target_kl: NonEmpty[Annotated[float, above(0, 10)]]
    calm_emphasis: NonEmpty[Share]
    learning_rate: Annotated[float, above(0, 1)]
    learning_rate_range: Interval[Annotated[float, within(1e-12, 1)]]
    regression_rate: Annotated[float, above(0, 1)]
    max_grad_norm: Annotated[float, above(0, 1e6)]
    precision: Annotated[str, one_of(("float32", "bfloat16"))]
    regression_decay: NonEmpty[Share]


@dataclass
class TeacherConfig(Section):
    """What a student's run keeps of its teacher's config."""

    observations: ObservationsConfig
    model: ModelConfig
    algo: AlgoConfig
    imitation: Share


@dataclass
class RunConfig(Section):
    """The keys that every run has, whatever its env is."""

    model: ModelConfig
    algo: AlgoConfig
    evaluate: bool
    device: Device
    num_envs: EnvCount
    iterations: Iterations
    seed: Seed
    checkpoint_every: Iterations
    minutes: Minutes | None
    keep_checkpoints: Annotated[int, within(2, 10_000_000)]
    wandb: str | None


@dataclass
class Config(RunConfig):
    """A robot's run. `GymConfig` has the same methods, as far as they apply, so callers need not tell the two apart."""

    task: TaskConfig
    robot: RobotConfig
    terrain: TerrainConfig
    sim: SimConfig
    teacher: TeacherConfig | None = None

    @property
    def run_name(self) -> str:
        return f"{self.robot.name}_{self.task.name}"

    @property
    def title(self) -> str:
        return f"{'a student for ' if self.teacher else ''}{self.robot.name} on {self.task.name}"

    @property
    def engine(self) -> Engine:
        return ENGINES[self.sim.name]

    @property
    def paths(self) -> tuple[list[str], str | None]:
        """The folders of the user's modules, and the terrain's height file."""
        return self.task.module_folders, self.terrain.file

    def with_paths(self, module_folders: list[str], terrain_file: str | None) -> "Config":
        task, terrain = replace(self.task, module_folders=module_folders), replace(self.terrain, file=terrain_file)
        return replace(self, task=task, terrain=terrain)

    def require_robot(self, user: str) -> "Config":
        """Returns this config. `user` names what needs a robot, for the error that a Gymnasium run raises."""
        return self

    def miniature(self) -> "Config":
        """The same task and model with four robots in MuJoCo, which starts at once on any machine."""
        sim = replace(self.sim, **ENGINES[REFERENCE_ENGINE].settings)
        return replace(self, sim=sim, device="cpu", num_envs=4)

    def for_export_check(self, episode_steps: int) -> "Config":
        """A miniature with short episodes, no sensor noise, and no reward that could diverge and end an episode."""
        seconds = episode_steps * self.task.control_dt
        task = replace(self.task, sensor_noise=0, episode_length=seconds, rewards={"alive": {"weight": 1}})
        return replace(self.miniature(), task=task)

    def user_functions(self) -> list[str]:
        """The `module.function` of each of the user's functions that the task names."""
        task, teacher_groups = self.task, vars(self.teacher.observations) if self.teacher else {}
        groups = [*vars(task.observations).values(), *teacher_groups.values(), task.rewards, task.terminations]
        groups += [task.commands.own, task.resets, {"": task.actuator}, {"": task.success}]
        paths = [user_function(*term) for terms in groups for term in terms.items()]
        return list(dict.fromkeys(filter(None, paths)))

    def user_code(self) -> dict[str, Place]:
        """The file of each of those functions. Finding it runs none of the user's code."""
        return {function: place_of(function, self.task.module_folders) for function in self.user_functions()}

    def observations(self) -> ObservationsConfig:
        """The task's observation groups. A privileged actor also reads the critic's terms, and estimates nothing."""
        terms = self.task.observations
        if not self.algo.privileged_actor:
            return terms
        added = {name: settings for name, settings in terms.critic.items() if name not in terms.actor}
        return replace(terms, actor=terms.actor | added, estimated={})

    def of_teacher(self) -> "Config":
        """The config of this run's teacher, on this run's task and in this run's precision."""
        assert self.teacher
        task = replace(self.task, observations=self.teacher.observations, camera=None)
        algo = replace(self.teacher.algo, precision=self.algo.precision)
        return replace(self, task=task, model=self.teacher.model, algo=algo, teacher=None)


@dataclass
class GymConfig(RunConfig):
    """A run on a Gymnasium env, which `legged_rl.env.gym` adapts. `Config` explains the methods."""

    task: GymTaskConfig

    run_name: ClassVar[str] = "gym"
    engine: ClassVar[Engine] = Engine("gymnasium", simulator="", package="gymnasium", bytes_per_env=0)
    paths: ClassVar[tuple[list[str], None]] = ([], None)
    teacher: ClassVar[None] = None

    @property
    def title(self) -> str:
        return self.task.id

    def with_paths(self, module_folders: list[str], terrain_file: str | None) -> "GymConfig":
        return self

    def require_robot(self, user: str) -> Config:
        raise UserError(f"{user} needs a robot, and this is a Gymnasium task")

    def miniature(self) -> "GymConfig":
        return replace(self, device="cpu", num_envs=2)

    def for_export_check(self, episode_steps: int) -> "GymConfig":
        return self.miniature()

    def user_functions(self) -> list[str]:
        return []

    def user_code(self) -> dict[str, Place]:
        return places_in_gym_id(self.task.id)


AnyConfig = Config | GymConfig


@dataclass
class EvalConfig(Section):
    sim: Annotated[str, one_of(EVAL_ENGINES)] = REFERENCE_ENGINE
    device: Device = "cpu"
    seed: Seed = 0
    robot: RobotConfig | None = None  # replaces the robot that was trained


def user_function(name: str, settings: Mapping[str, Any]) -> str | None:
    """The term's `module.function` if it is one of the user's, or None if it is built in."""
    path = str(settings.get("fn", name))
    return path if "." in path else None


def is_biped(feet: Any, mjcf: Any) -> bool:
    """Whether `robot.feet` names two of the bodies in `robot.mjcf`. Settings that make no robot are refused later."""
    with suppress(ElementTree.ParseError, TypeError):
        bodies = [body.get("name", "") for body in ElementTree.fromstring(mjcf).iter("body")]
        return sum(any(name == foot or fnmatchcase(name, foot) for foot in feet) for name in bodies) == 2
    return False
