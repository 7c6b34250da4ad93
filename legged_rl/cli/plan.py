"""Turning the arguments of `train` or `distill` into a plan, which holds all that a run needs from disk."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeVar

from legged_rl.cli.arguments import Arguments
from legged_rl.cli.preflight import refuse_mistakes
from legged_rl.errors import UserError
from legged_rl.run import devices
from legged_rl.run.checkpoints import Checkpoint
from legged_rl.run.folder import RunFolder
from legged_rl.run.logs import check_wandb
from legged_rl.run.provenance import provenance_of
from legged_rl.run.reorder import in_robots_order
from legged_rl.run.trust import remember, trusted_config
from legged_rl.settings import Change, DeviceDefaults, compose_for, compose_resumed
from legged_rl.settings.schema import AnyConfig, Config
from legged_rl.task.observation_group import why_no_mirror

RESUME_KEYS = (
    *("iterations", "minutes", "checkpoint_every", "keep_checkpoints", "evaluate", "wandb"),
    *("sim", "device", "num_envs", "algo.precision", "task.reward_floor"),
)


@dataclass(frozen=True)
class Request:
    config: AnyConfig
    source: RunFolder | None = None  # the run to resume, to take weights from, or to learn from
    which: str = "latest"  # of its checkpoints
    resumed: bool = False
    out: Path | None = None


@dataclass(frozen=True)
class Plan:
    """The main process sends it to the other ranks, whose nodes need none of the files."""

    config: AnyConfig
    out: Path | None
    resumed: bool
    checkpoint: Checkpoint  # of the request's source, and empty without one
    notes: list[str]
    earlier: dict[str, Any] | None  # the provenance of the policy that the run started from, or learns from


def read_request(arguments: Arguments, new_run: Callable[[Arguments, bool], Request]) -> Request:
    """Reads a request to resume. For any other, `new_run` takes the remaining arguments and the value of `trust=`."""
    out, resume, trust = arguments.take_path("out"), arguments.take_path("resume"), arguments.take_flag("trust")
    if not resume:
        return replace(new_run(arguments, trust), out=out)
    if arguments.peek("init") or (out and out.resolve() != resume.resolve()):
        raise UserError("resume= continues a run in its own folder, so it takes neither out= nor init=")
    run = RunFolder.open(resume)
    for text in arguments.rest:
        if text.partition("=")[0] not in RESUME_KEYS:
            raise UserError(f"resume= uses the run's saved config, and takes only {', '.join(RESUME_KEYS)}: not {text}")
    return Request(compose_resumed(trusted_config(run, trust), arguments.rest), run, resumed=True, out=resume)


def make_plan(request: Request) -> Plan:
    config, source = request.config, request.source
    if request.out and not request.resumed:
        RunFolder(request.out).refuse_if_taken()
    checkpoint: Checkpoint = {}
    notes: list[str] = []
    earlier = None
    if source and request.resumed:
        checkpoint, notes = _to_resume(source, config.iterations)
        earlier = checkpoint["provenance"].get("earlier")
    elif source:
        checkpoint = source.load_checkpoint(request.which, notes.append)
        earlier = provenance_of(source.config(), checkpoint)
        checkpoint = in_robots_order(checkpoint, source.config(), config, notes.append)
    refuse_mistakes(config)
    remember(code := config.user_code())
    notes += [f"Your code: {file}" for file in dict.fromkeys(place.file for place in code.values())]
    if config.wandb:
        check_wandb(config.wandb)
    return Plan(config, request.out, request.resumed, checkpoint, notes, earlier)


def _to_resume(run: RunFolder, iterations: int) -> tuple[Checkpoint, list[str]]:
    checkpoint, notes = run.checkpoints.last_good()
    if "optimiser" not in checkpoint:
        raise UserError(f"{run.path} holds only weights, so it cannot be resumed. Start from them with init=")
    if (done := checkpoint["iteration"]) > iterations:
        raise UserError(f"iterations={iterations} is fewer than the {done} that {run.path} has done")
    return checkpoint, notes


SameConfig = TypeVar("SameConfig", bound=AnyConfig)


def new_config(arguments: Arguments, inherited: Sequence[Change] = ()) -> AnyConfig:
    """Composes a new run's config for this machine. The user's settings override the `inherited` ones."""
    return fit_symmetry(compose_for(arguments.rest, probe_hardware, inherited), arguments)


def fit_symmetry(config: SameConfig, arguments: Arguments) -> SameConfig:
    """Turns symmetry off for a task that cannot be mirrored, unless the user asked for it."""
    if isinstance(config, Config) and not arguments.peek("algo.symmetry") and why_no_mirror(config):
        return replace(config, algo=replace(config.algo, symmetry=False))
    return config


def probe_hardware(asked: str | None) -> DeviceDefaults:
    if (device := devices.choose_device(asked)) != "cuda":
        return DeviceDefaults(device)
    return DeviceDefaults(device, "gpu", "bfloat16" if devices.gpu_has_bfloat16() else "float32")
