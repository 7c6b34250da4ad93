"""The command line. It imports torch only once it knows what to do, so that help and slips are quick."""

import argparse
import sys
from collections.abc import Sequence
from importlib import import_module

from legged_rl.errors import known_cause, unknown
from legged_rl.signals import Terminated
from legged_rl.tuning import tune_process
from legged_rl.usage import VERBS, epilog
from legged_rl.verbs.output import lasting_output


def main(argv: Sequence[str] | None = None) -> int:
    tune_process()
    with lasting_output():
        try:
            return _run(list(sys.argv[1:] if argv is None else argv))
        except KeyboardInterrupt:
            return 130
        except Terminated:
            return 143
        except Exception as error:
            if not (cause := known_cause(error)):
                raise
            print(f"legged-rl: {cause}", file=sys.stderr)
            return 2


def _run(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(
        prog="legged-rl",
        description="Train legged robots, and export the policy.",
        epilog="legged-rl VERB --help lists a verb's settings.",
    )
    choices = parser.add_subparsers(metavar="VERB", required=True)
    parsers = {}
    for name, verb in VERBS.items():
        parsers[name] = own = choices.add_parser(
            name,
            help=verb.summary,
            description=verb.summary,
            epilog=epilog(verb),
            formatter_class=argparse.RawDescriptionHelpFormatter,
        )
        if verb.path:
            own.add_argument("path", metavar=verb.path[0], help=verb.path[1])
        own.add_argument("settings", nargs="*", default=[], metavar="key=value", help="the settings below")
    modes = parsers["train"].add_mutually_exclusive_group()
    for options in (modes, parsers["distill"]):
        options.add_argument("--cfg", choices=["job"], help="print the composed config, and do not train")
    modes.add_argument("-m", "--multirun", action="store_true", help="train every combination, as in seed=0,1,2")

    if not argv or argv[0].startswith("-"):
        parser.parse_args(argv)  # prints help or usage, and exits
    if argv[0] not in VERBS:
        raise unknown("verb", argv[0], VERBS)
    args = vars(parsers[argv[0]].parse_intermixed_args(argv[1:]))
    module, function = ("sweep.sweep" if args.get("multirun") else VERBS[argv[0]].function).split(".")
    inputs = [args[name] for name in ("path", "settings") if name in args]
    flags = {"print_config": True} if args.get("cfg") else {}
    return getattr(import_module(f"legged_rl.verbs.{module}"), function)(*inputs, **flags) or 0
