"""The command line. Each verb is a module, whose docstring is its help and whose `run` does the work.

A verb's module is imported only when it runs, so that help and mistyped keys are answered without loading torch.
"""

import argparse
import sys
from collections.abc import Sequence
from importlib import import_module

from legged_rl.cli.arguments import Arguments, read_help
from legged_rl.cli.process import lasting_output, tune_process
from legged_rl.errors import known_cause, unknown
from legged_rl.run.signals import Terminated

VERBS = ("train", "distill", "export", "eval", "play", "deploy", "fit", "check", "bench")


def main(argv: Sequence[str] | None = None) -> int:
    """Runs one command, and returns its exit status."""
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
    helps, parsers = {verb: read_help(verb) for verb in VERBS}, {}
    for verb, text in helps.items():
        parsers[verb] = choices.add_parser(
            verb,
            help=text.summary,
            description=text.summary,
            epilog=text.details,
            formatter_class=argparse.RawDescriptionHelpFormatter,
        )
        if text.path:
            parsers[verb].add_argument("path", metavar=text.path, help="see below")
        parsers[verb].add_argument("settings", nargs="*", default=[], metavar="key=value", help="see below")
    modes = parsers["train"].add_mutually_exclusive_group()
    for group in (modes, parsers["distill"]):
        group.add_argument("--cfg", choices=["job"], help="print the composed config, and do not train")
    modes.add_argument("-m", "--multirun", action="store_true", help="train every combination, as in seed=0,1,2")

    if not argv or argv[0].startswith("-"):
        parser.parse_args(argv)  # prints help or usage, and exits
    if (verb := argv[0]) not in VERBS:
        raise unknown("verb", verb, VERBS)
    options = vars(parsers[verb].parse_intermixed_args(argv[1:]))
    arguments = Arguments(options.pop("settings"))
    arguments.refuse_unknown_keys(verb, helps[verb])
    module = import_module(f"{__name__}.{'sweep' if options.pop('multirun', False) else verb}")
    return module.run(arguments, **{name: value for name, value in options.items() if value is not None}) or 0
