"""Train a policy, then export and evaluate it.

arguments:
  task=NAME|FILE               flat, flat_long, velocity, rough, vision, gaits, sprint,
                               legged_gym, recover, blank, or gym with task.id=
  robot=go1|go2|g1|FILE        a FILE comes from legged-rl check
  terrain=flat|rough|FILE      a FILE holds heights, as PNG or NPY
  algo=ppo|rma|teacher         a teacher reads the true state, and is then distilled
  model=mlp|gru|lstm           the networks
  preset=cpu|gpu               sizes and run length; by default it follows the device
  device=cpu|cuda              by default cuda, if it works
  sim=ENGINE                   {ENGINES}
  init=RUN|NAME                start from a run's weights, or a shipped policy's
  num_envs= iterations= seed=  the run's size, length and seed
  minutes=                     stop after this long, and still export
  out=DIR                      the run folder; by default a new one in runs/
  resume=RUN                   continue a run, on any engine or device
  checkpoint_every=            iterations between checkpoints
  keep_checkpoints=            how many of the latest stay, beside the best
  evaluate=false               skip the closing evaluation
  wandb=PROJECT                also log to Weights & Biases
  trust=true                   import the Python code that someone else's files name
  KEY=                         any other setting that --cfg job prints

example:
  legged-rl train task=gaits seed=1 out=runs/gaits
"""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import asdict
from functools import partial

import torch
from rich.console import Console

from legged_rl.cli.arguments import Arguments, plain_console
from legged_rl.cli.plan import Plan, Request, make_plan, new_config, read_request
from legged_rl.env import make_env
from legged_rl.errors import UserError, one_line
from legged_rl.evaluate.scoring import conclude
from legged_rl.export.update import exported, update_export
from legged_rl.learn import Learner
from legged_rl.learn.distributed import Distributed
from legged_rl.learn.networks import load_weights
from legged_rl.learn.transfer import transfer
from legged_rl.run import devices
from legged_rl.run.checkpoints import Checkpoint
from legged_rl.run.folder import RunFolder
from legged_rl.run.paths import unused_path
from legged_rl.run.provenance import provenance, provenance_of
from legged_rl.run.results import set_aside_stale
from legged_rl.run.runner import make_teacher, run_learner
from legged_rl.run.signals import deferred_stop
from legged_rl.run.torchrun import join_process_group
from legged_rl.settings import Change, to_yaml
from legged_rl.settings.schema import AnyConfig


def run(arguments: Arguments, cfg: str | None = None) -> None:
    train(["train", *arguments.rest], partial(read_request, arguments, _new_run), print_config=bool(cfg))


def _new_run(arguments: Arguments, trust: bool) -> Request:
    if not (init := arguments.take_path("init")):
        return Request(new_config(arguments))
    source, which = RunFolder.named(init), arguments.take("checkpoint") or "latest"
    if not init.exists():  # a shipped policy, whose task and robot are then the defaults
        config = source.config().require_robot("init=")
        arguments.rest[:0] = [f"task={config.task.name}", f"robot={config.robot.name}"]
    return Request(new_config(arguments, _same_model(source, arguments)), source, which)


def train(words: list[str], request: Callable[[], Request], print_config: bool) -> None:
    """Trains alone or under torchrun, where only the main process calls `request`. `words` are the command."""
    if print_config:
        plain_console().print(to_yaml(request().config), end="")
        return
    with ExitStack() as lock:  # the main process's, on the run folder
        with join_process_group() as distributed:
            console = plain_console(quiet=not distributed.is_main)
            plan = distributed.broadcast(lambda: _plan(request(), lock))
            config, learner = plan.config, _learner(plan, distributed, console)
            made_by = provenance(words, config, distributed.world_size, plan.checkpoint.get("provenance"), plan.earlier)
            began = learner.iteration
            with deferred_stop() as stop:
                start = {} if plan.resumed else learner.state_dict() | {"provenance": made_by}
                run = distributed.broadcast(lambda: _folder(plan, start, lock))
                run_learner(learner, config, run, made_by, console, stop)
        if distributed.is_main:
            console.print(f"Run folder: {run.path}")
            _finish(run, config, learner.iteration > began, console)


def _finish(run: RunFolder, config: AnyConfig, trained: bool, console: Console) -> None:
    """Exports and scores. A `resume=` that had nothing to train does only what an earlier command left undone."""
    checkpoint, manifest = run.load_checkpoint(tell=console.print), exported(run)
    current = manifest.get("provenance") == provenance_of(config, checkpoint)
    if trained or not (current or manifest.get("checkpoint", "latest") != "latest"):
        update_export(run, config, checkpoint, console)
    else:
        set_aside_stale(run.path, manifest["provenance"])
        console.print(f"The run is finished, and its export of iteration {manifest['provenance']['iteration']} stays")
    conclude(run, config, checkpoint, console)


def _plan(request: Request, lock: ExitStack) -> Plan:
    if request.source and request.resumed:
        lock.enter_context(request.source.locked())
    return make_plan(request)


def _folder(plan: Plan, start: Checkpoint, lock: ExitStack) -> RunFolder:
    config = plan.config
    run = RunFolder(plan.out or unused_path(config.run_name))
    if plan.resumed:
        run.save_config(config)
    else:
        lock.enter_context(run.created(config, start))
    return run


def _learner(plan: Plan, distributed: Distributed, console: Console) -> Learner:
    config, checkpoint, notes = plan.config, plan.checkpoint, list(plan.notes)
    if devices.choose_device(config.device) == "cuda" and distributed.short_of_gpus:
        raise UserError("each rank needs a GPU of its own: lower --nproc-per-node, or pass device=cpu")
    torch.manual_seed(distributed.seed(config.seed))
    _announce(config, distributed, console)
    teacher, env = make_teacher(config), make_env(config)
    notes[:0] = env.notes
    learner = Learner(env, config.model, config.algo, config.iterations, distributed, teacher)
    if plan.resumed:
        try:
            lost = learner.load_state_dict(checkpoint)
        except (LookupError, AttributeError, RuntimeError) as error:
            raise UserError(
                f"the checkpoint does not fit {plan.out}/config.yaml ({one_line(error):.100}). If that was edited, "
                "undo the edit, and make the change in a new run with init="
            ) from error
        notes += [f"Resuming from iteration {learner.iteration}", *(f"Not carried over: {what}" for what in lost)]
    elif teacher:
        load_weights(teacher.actor, checkpoint["model"], "actor")
        notes += transfer(learner.agent, env, checkpoint, ["critic"])
        env.adopt_curriculum(checkpoint["env"])
    elif checkpoint:
        notes += transfer(learner.agent, env, checkpoint)
    for note in notes:
        console.print(note)
    return learner


def _announce(config: AnyConfig, distributed: Distributed, console: Console) -> None:
    spread = f" on each of {distributed.world_size} ranks" if distributed.world_size > 1 else ""
    console.print(
        f"Training {config.title}: sim={config.engine.name} device={config.device}, "
        f"{config.algo.precision}, {config.num_envs} envs{spread}, "
        f"{config.iterations} iterations, seed {config.seed}"
    )
    if (config.device, config.algo.precision) == ("cpu", "bfloat16") and not devices.cpu_has_bfloat16():
        console.print("This CPU only emulates bfloat16, so algo.precision=float32 would be faster.")
    if config.engine.note:
        console.print(config.engine.note)


def _same_model(run: RunFolder, arguments: Arguments) -> list[Change]:
    """The model settings of that run. Weights fit only the layers and value units that they were trained with."""
    config = run.config()
    model = asdict(config.model)
    if arguments.peek("model"):
        del model["actor_memory"], model["critic_memory"]
    return [
        *((f"model.{key}", value) for key, value in model.items()),
        ("algo.normalise_values", config.algo.normalise_values),
    ]
