"""The typed schema that Hydra fills. The values, with their meanings, are in `configs/` and `tasks/`."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from legged_rl.engines import ENGINES, JUDGES, REFERENCE

MAX_ENVS = 131_072
CONTROL_DT = (0.001, 1)  # s
Terms = dict[str, dict[str, Any]]  # term name -> its settings


def own_function(name: str, settings: Mapping[str, Any]) -> str | None:
    """`module.function`, if the term is one of the user's."""
    path = str(settings.get("fn", name))
    return path if "." in path else None


def within(low: float, high: float, *, exclusive: bool = False, length: int | None = None, **kwargs: Any) -> Any:
    """A number, or a list of `length` numbers, from `low` (left out if `exclusive`) to `high`."""
    return field(metadata={"bounds": (low, high, exclusive), "length": length}, **kwargs)


def positive(high: float, **kwargs: Any) -> Any:
    return within(0, high, exclusive=True, **kwargs)


def interval(low: float, high: float, **kwargs: Any) -> Any:
    """A [from, to] pair inside the given bounds."""
    return field(metadata={"bounds": (low, high, False), "length": 2, "ordered": True}, **kwargs)


def filled(low: float, high: float, exclusive: bool = False, **kwargs: Any) -> Any:
    """One or more numbers inside the given bounds."""
    return field(metadata={"bounds": (low, high, exclusive), "length": None, "filled": True}, **kwargs)


def one_of(*choices: str, **kwargs: Any) -> Any:
    return field(metadata={"choices": choices}, **kwargs)


@dataclass
class LinkConfig:
    mass: float = within(0.01, 1e4)
    com: list[float] = within(-10, 10, length=3)
    inertia: list[float] = positive(1e4, length=3)


@dataclass
class QuadrupedConfig:
    """Figures of the trunk and the front-left leg; the other legs are its reflections."""

    trunk: LinkConfig
    hip: LinkConfig
    thigh: LinkConfig
    calf: LinkConfig
    trunk_size: list[float] = positive(10, length=3)
    hip_offset: list[float] = within(-10, 10, length=3)
    thigh_offset: list[float] = within(-10, 10, length=3)
    thigh_length: float = positive(10)
    calf_length: float = positive(10)
    hip_radius: float = positive(1)
    thigh_radius: float = positive(1)
    calf_radius: float = positive(1)
    foot_radius: float = positive(1)


@dataclass
class RobotConfig:
    """Fields typed `Any` hold one value for all joints, or a mapping from name patterns to values."""

    name: str
    base: str
    feet: list[str]
    mirror: dict[str, str]
    default_joint_pos: Any
    joint_range: Any
    target_range: Any
    torque_limit: Any
    armature: Any
    joint_friction: Any
    kp: Any
    kd: Any
    action_scale: Any
    max_kp: float = positive(1e5)
    max_kd: float = positive(1e4)
    driven_joints: list[str] = field(default_factory=lambda: ["*"])  # PD holds the others at their default angles
    speed_limit: Any = None
    power_limit: float | None = positive(1e7, default=None)
    # These three are what `legged-rl fit` finds, beside the armature and the friction.
    joint_damping: Any = None  # N m s/rad, on top of kd. None keeps that of the `mjcf`
    motor_strength: Any = 1.0  # times the torque that is asked of a motor, and its limit
    latency: float = within(0, 0.5, default=0.0)  # s. A task's or a trial's latency comes on top of it
    quadruped: QuadrupedConfig | None = None
    mjcf: str | None = None  # the text itself, so that a config needs no other file


@dataclass
class CommandConfig:
    range: list[float] = interval(-100, 100)
    start: list[float] = interval(-100, 100)
    bins: int = within(1, 101)
    zero_chance: float = within(0, 1)


@dataclass
class GaitsConfig:
    names: list[str]
    frequency: list[float] = interval(0.1, 20)
    stance_fraction: list[float] = interval(0.05, 0.95)
    swing_height: list[float] = interval(0, 2)
    body_height: list[float] = interval(0.1, 3)
    pitch: list[float] = interval(-1.5, 1.5)
    stance_length: list[float] = interval(0, 3)
    stance_width: list[float] = interval(0, 3)


@dataclass
class HeadingConfig:
    gain: float = positive(100)
    chance: float = within(0, 1, default=1.0)


@dataclass
class CommandsConfig:
    vx: CommandConfig
    vy: CommandConfig
    yaw_rate: CommandConfig
    duration: list[float] = interval(0.001, 1e6)
    stand_chance: float = within(0, 1)
    score_width: float = positive(100)
    planar_threshold: float = within(0, 1)
    yaw_threshold: float = within(0, 1)
    weight_gain: float = within(0, 1)
    gaits: GaitsConfig | None = None
    heading: HeadingConfig | None = None
    own: Terms = field(default_factory=dict)


@dataclass
class RandomisationConfig:
    friction: list[float] = interval(0.01, 5)
    payload: list[float] = interval(-1e3, 1e3)
    com_shift: list[float] = interval(-1, 1)
    stiffness: list[float] = interval(0, 10)
    damping: list[float] = interval(0, 10)
    motor_strength: list[float] = interval(0.01, 10)
    joint_friction: list[float] = interval(0, 10)
    encoder_offset: list[float] = interval(-1, 1)
    imu_tilt: list[float] = interval(-1, 1)
    gyro_bias: list[float] = interval(-10, 10)
    latency: list[float] = interval(0, 0.5)
    held_stiffness: list[float] = interval(0, 10, default_factory=lambda: [1.0, 1.0])
    held_damping: list[float] = interval(0, 10, default_factory=lambda: [1.0, 1.0])


@dataclass
class PushConfig:
    interval: float = positive(1e6)
    speed: float = within(0, 100)
    ramp_from: float = within(0, 1)


@dataclass
class SpawnConfig:
    joint_pos: float = within(0, 3)
    velocity: float = within(0, 10)


@dataclass
class CameraConfig:
    position: list[float] = within(-10, 10, length=3)
    pitch: float = within(-1.6, 1.6)
    field_of_view: list[float] = positive(3, length=2)
    width: int = within(1, 256)
    height: int = within(1, 256)
    range: list[float] = interval(0.01, 100)
    frame_rate: float = within(0.1, 1000)
    latency: list[float] = interval(0, 1)
    noise: float = within(0, 0.5)
    dropout: float = within(0, 1)


@dataclass
class ObservationsConfig:
    actor: Terms
    critic: Terms
    estimated: Terms


@dataclass
class TaskConfig:
    name: str
    commands: CommandsConfig
    observations: ObservationsConfig
    rewards: Terms
    terminations: Terms
    randomisation: RandomisationConfig
    pushes: PushConfig
    spawn: SpawnConfig
    control_dt: float = within(*CONTROL_DT)
    episode_length: float = positive(1e6)
    action_limit: float = positive(100)
    sensor_noise: float = within(0, 100)
    ramp: float = within(0, 1)
    gait_frequency: float | None = positive(20, default=None)
    reward_floor: float | None = within(-1e6, 0, default=0.0)
    scale_to_robot: bool = True
    relative_actions: bool = False
    torque_speed_curve: bool = False
    camera: CameraConfig | None = None
    student: dict[str, Any] = field(default_factory=dict)
    actuator: dict[str, Any] = field(default_factory=dict)
    resets: Terms = field(default_factory=dict)
    success: dict[str, Any] = field(default_factory=dict)
    module_folders: list[str] = field(default_factory=list)  # where the user's own functions were found


@dataclass
class TrialConfig:
    """What an export keeps of a task that has its own measure of success."""

    success: dict[str, Any]
    spawn: SpawnConfig
    resets: Terms
    terminations: Terms


@dataclass
class TileConfig:
    share: float = within(0, 1e6)
    size: list[float] = interval(0, 2)


@dataclass
class CrossingConfig:
    chance: float = within(0, 1)
    vx: list[float] = interval(-100, 100)
    yaw_rate: list[float] = interval(-100, 100)


@dataclass
class TerrainConfig:
    tiles: dict[str, TileConfig]
    crossing: CrossingConfig
    file: str | None
    levels: int = within(1, 30)
    start_level: int = within(0, 29)
    seed: int = within(0, 2**32 - 1)
    promote_above: float = within(0, 1)
    demote_below: float = within(0, 1)
    hardest_push: float = within(0, 1)
    cell: float = within(0.01, 10)
    height: float = positive(1000)
    shuffle: float = within(0, 1, default=0.0)


@dataclass
class SimConfig:
    name: str = one_of(*ENGINES)
    dt: float = within(0.0001, 0.05)
    collisions: str = one_of("feet", "all")
    solver_iterations: int = within(1, 1000)
    line_search_iterations: int | None = within(1, 1000)
    gravity: list[float] = within(-100, 100, length=3)
    lagged_feet: bool = False
    self_collisions: bool = False


@dataclass
class GymTaskConfig:
    name: str
    id: str
    arguments: dict[str, Any]
    episodes: int = within(1, 100_000)


@dataclass
class MemoryConfig:
    cell: str = one_of("gru", "lstm")
    layers: list[int] = filled(1, 8192)


@dataclass
class ModelConfig:
    actor_memory: MemoryConfig | None
    critic_memory: MemoryConfig | None
    actor: list[int] = within(1, 8192)
    critic: list[int] = within(1, 8192)
    estimator: list[int] = within(1, 8192)
    convolutions: list[int] = within(1, 1024)
    history: int = within(1, 200)
    actor_history: int = within(1, 200)
    initial_std: float = within(0.01, 5)


@dataclass
class AdaptationConfig:
    encoder: list[int] = within(1, 8192)
    latent: int = within(1, 1024)
    handover: list[float] = filled(0, 1)


@dataclass
class CuriosityConfig:
    weight: list[float] = filled(0, 1e6)
    layers: list[int] = within(1, 8192)
    features: int = within(1, 1024)


@dataclass
class AlgoConfig:
    symmetry: bool
    normalise_values: bool
    privileged_actor: bool
    adaptation: AdaptationConfig | None
    curiosity: CuriosityConfig
    batching: str | None = one_of("flat", "trajectories", "sequences", "chunks")
    chunk_length: int = within(1, 10_000)
    time_limits: str = one_of("truncation", "termination")
    rollout_steps: int = within(1, 10_000)
    epochs: int = within(1, 100)
    minibatches: int = within(1, 10_000)
    gamma: float = within(0, 1)
    lam: float = within(0, 1)
    reward_scale: float = positive(1e6)
    clip: float = positive(10)
    entropy_weight: list[float] = filled(-10, 10)
    target_kl: list[float] = filled(0, 10, exclusive=True)
    calm_emphasis: list[float] = filled(0, 1)
    learning_rate: float = positive(1)
    learning_rate_range: list[float] = interval(1e-12, 1)
    regression_rate: float = positive(1)
    max_grad_norm: float = positive(1e6)
    precision: str = one_of("float32", "bfloat16")
    regression_decay: list[float] = filled(0, 1, default_factory=lambda: [1.0])


@dataclass
class TeacherConfig:
    """What a student's run keeps of its teacher's config."""

    observations: ObservationsConfig
    model: ModelConfig
    algo: AlgoConfig
    imitation: float = within(0, 1)


@dataclass
class RunConfig:
    model: ModelConfig
    algo: AlgoConfig
    evaluate: bool
    device: str = one_of("cpu", "cuda")
    num_envs: int = within(1, MAX_ENVS)
    iterations: int = within(1, 10_000_000)
    seed: int = within(0, 2**32 - 1)
    checkpoint_every: int = within(1, 10_000_000)
    minutes: float | None = positive(1e7)
    keep_checkpoints: int = within(2, 10_000_000, default=5)
    wandb: str | None = None


@dataclass(kw_only=True)
class GymConfig(RunConfig):
    task: GymTaskConfig

    def miniature(self) -> "GymConfig":
        return replace(self, device="cpu", num_envs=2)


@dataclass(kw_only=True)
class Config(RunConfig):
    task: TaskConfig
    robot: RobotConfig
    terrain: TerrainConfig
    sim: SimConfig
    teacher: TeacherConfig | None = None

    def miniature(self) -> "Config":
        """The same task and model with a few robots in MuJoCo, which starts at once on any machine."""
        sim = replace(self.sim, name=REFERENCE, solver_iterations=4, line_search_iterations=8)
        return replace(self, sim=sim, device="cpu", num_envs=4)

    def observations(self) -> ObservationsConfig:
        """The task's, as the algorithm reads them."""
        terms = self.task.observations
        if not self.algo.privileged_actor:
            return terms
        added = {name: settings for name, settings in terms.critic.items() if name not in terms.actor}
        return replace(terms, actor=terms.actor | added, estimated={})

    def own_functions(self) -> list[str]:
        task, teachers = self.task, vars(self.teacher.observations) if self.teacher else {}
        groups = [*vars(task.observations).values(), *teachers.values(), task.rewards, task.terminations]
        groups += [task.commands.own, task.resets, {"": task.actuator}, {"": task.success}]
        paths = [own_function(*term) for terms in groups for term in terms.items()]
        return list(dict.fromkeys(filter(None, paths)))

    def of_teacher(self) -> "Config":
        """The teacher on this run's task, computing in this run's precision."""
        assert self.teacher
        task = replace(self.task, observations=self.teacher.observations, camera=None)
        algo = replace(self.teacher.algo, precision=self.algo.precision)
        return replace(self, task=task, model=self.teacher.model, algo=algo, teacher=None)


@dataclass
class BenchConfig:
    num_envs: list[int] = within(1, MAX_ENVS, default_factory=lambda: [256, 1024, 4096, 10_240, 16_384])
    seconds: float = within(0, 3600, default=10.0)  # of timing for each figure, at least
    race: bool = False


@dataclass
class EvalConfig:
    sim: str = one_of(*JUDGES, default=REFERENCE)
    device: str = one_of("cpu", "cuda", default="cpu")
    seed: int = within(0, 2**32 - 1, default=0)
    robot: RobotConfig | None = None  # in place of the one that was trained


@dataclass
class PlayConfig:
    port: int = within(1, 65535, default=8080)
    minutes: float | None = positive(1e7, default=None)
