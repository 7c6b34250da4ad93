"""The command line. It imports torch only once it knows what to do, so that help and slips are quick."""

import argparse
import io
import sys
from collections.abc import Sequence

from legged_rl.errors import UserError, unknown
from legged_rl.signals import Terminated
from legged_rl.tuning import tune_process

VERBS = {  # name -> its path, what it does, its settings
    "train": (
        None,
        "Train a policy, then export and evaluate it.",
        "task=flat|rough|vision|gym|FILE robot=go1|go2|FILE terrain=flat|rough|FILE algo=ppo|rma|teacher "
        "model=mlp|gru|lstm preset=cpu|gpu sim=mujoco|genesis "
        "device=cpu|cuda num_envs= seed= iterations= minutes= out=DIR resume=RUN init=RUN checkpoint_every= "
        "evaluate=false wandb=PROJECT, and any key that --cfg job prints, such as task.id=Pendulum-v1 for task=gym",
    ),
    "distill": (
        "RUN",
        "Train a deployable student from the teacher in a run, or from go1_rough's, then export it and score both.",
        "task=vision model=mlp|gru|lstm checkpoint=latest|best|ITERATION teacher.imitation= out=DIR resume=RUN, "
        "and train's keys but algo= and init=. All others keep the teacher's values",
    ),
    "export": ("RUN", "Write a run's export folder again.", "checkpoint=latest|best|ITERATION out=DIR"),
    "eval": (
        "POLICY",
        "Score a run, an export folder or a shipped policy such as go1_flat, or compare several. Writes report.html.",
        "more policies, and sim=mujoco|genesis|mujoco,genesis device=cpu|cuda "
        "seed= checkpoint=latest|best|ITERATION out=DIR",
    ),
    "play": (
        "POLICY",
        "Drive a run, an export folder or a shipped policy such as go1_gaits from a browser.",
        "port=8080 host=127.0.0.1 meshes=MENAGERIE_DIR minutes=",
    ),
    "deploy": (
        "POLICY",
        "Run a policy on a Go1 through its LCM bridge, or rehearse on a simulated one. Untried on hardware.",
        "url=sim|udpm://GROUP:PORT (required) minutes= max_speed= max_yaw_rate= contact_counts= out=DIR",
    ),
    "check": (
        "FILE",
        "Examine a URDF or MJCF file, stand the robot up, and write a robot.yaml for train's robot=.",
        "out=DIR feet=NAME,PATTERN",
    ),
    "bench": (
        None,
        "Measure speed and memory for each engine and device, beside bare MuJoCo and rsl_rl.",
        "sim=mujoco|genesis device=cpu|cuda num_envs=[256,1024] seconds= race=true out=DIR, and train's other keys",
    ),
}


def main(argv: Sequence[str] | None = None) -> int:
    tune_process()
    if isinstance(sys.stdout, io.TextIOWrapper):  # a name that the terminal cannot show must not end a run
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        return _run(list(sys.argv[1:] if argv is None else argv))
    except (UserError, OSError) as error:
        print(f"legged-rl: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
    except Terminated:
        return 143


def _run(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(prog="legged-rl", description="Train legged robots, and export the policy.")
    choices = parser.add_subparsers(metavar="VERB", required=True)
    parsers = {}
    for name, (path, summary, keys) in VERBS.items():
        parsers[name] = verb = choices.add_parser(name, help=summary, description=summary)
        if path:
            verb.add_argument("path", metavar=path)
        verb.add_argument("settings", nargs="*", default=[], metavar="key=value", help=keys)
    modes = parsers["train"].add_mutually_exclusive_group()
    for options in (modes, parsers["distill"]):
        options.add_argument("--cfg", choices=["job"], help="print the composed config, and do not train")
    modes.add_argument("-m", "--multirun", action="store_true", help="train every combination, as in seed=0,1,2")

    if not argv or argv[0].startswith("-"):
        parser.parse_args(argv)  # prints help or usage, and exits
    if argv[0] not in VERBS:
        raise unknown("verb", argv[0], VERBS)
    args = parsers[argv[0]].parse_intermixed_args(argv[1:])

    if argv[0] == "deploy":
        from legged_rl.verbs.deploy import deploy

        return deploy(args.path, args.settings)
    if argv[0] == "bench":
        from legged_rl.verbs.bench import bench

        return bench(args.settings)
    if argv[0] == "train" and args.multirun:
        from legged_rl.verbs.sweep import sweep

        return sweep(args.settings)
    if argv[0] == "train":
        from legged_rl.verbs.train import train

        train(args.settings, print_config=bool(args.cfg))
    elif argv[0] == "distill":
        from legged_rl.verbs.train import distill

        distill(args.path, args.settings, print_config=bool(args.cfg))
    elif argv[0] == "export":
        from legged_rl.verbs.export import export

        export(args.path, args.settings)
    elif argv[0] == "check":
        from legged_rl.verbs.check import check

        check(args.path, args.settings)
    elif argv[0] == "play":
        from legged_rl.verbs.play import play

        play(args.path, args.settings)
    else:
        from legged_rl.verbs.evaluate import evaluate

        evaluate(args.path, args.settings)
    return 0
