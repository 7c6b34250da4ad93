"""Score a policy, or compare several, and write report.html.

arguments:
  POLICY ...                run folders, export folders, or shipped policies' names
  sim=ENGINE                {EVAL_ENGINES}, or several joined by commas
  device=cpu|cuda           by default cpu
  seed=                     moves the starting poses and the pushes
  robot=FILE                score it on another robot.yaml, such as fit writes
  checkpoint=latest|best|N  one of the run's checkpoints, in place of its export
  video=SCENARIO            only write an MP4: of nominal, pushes_3, stairs_12, ...
  size=WIDTHxHEIGHT         of that video, in pixels
  out=DIR                   by default the policy's own folder, or one in runs/
  trust=true                import the Python code that someone else's files name

example:
  legged-rl eval runs/mine go1_flat
"""

import re
from contextlib import nullcontext
from dataclasses import replace
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

from rich.console import Console

from legged_rl.cli.arguments import Arguments, plain_console
from legged_rl.deploy import Policy
from legged_rl.errors import UserError, import_extra
from legged_rl.evaluate.report import EvalEntry
from legged_rl.evaluate.report.demos import named_demos
from legged_rl.evaluate.report.pictures import Pixels
from legged_rl.evaluate.report.video import Clip, write_mp4
from legged_rl.evaluate.scoring import present, score
from legged_rl.evaluate.suite import FORMAT_VERSION, robot_config, robot_id, suite_robot
from legged_rl.export.lookup import find_export, later_checkpoint
from legged_rl.export.trained import import_for, run_of
from legged_rl.export.update import exported
from legged_rl.export.write import write_export
from legged_rl.run import devices
from legged_rl.run.atomic import write_json
from legged_rl.run.folder import RunFolder
from legged_rl.run.paths import numbered, unused_path
from legged_rl.run.results import Scoring, folder_beneath, is_free_for
from legged_rl.run.trust import trusted_config
from legged_rl.settings import build, load_robot_file, parse_overrides
from legged_rl.settings.schema import EvalConfig

MAX_COMPARED = 6
DEFAULT_SIZE, SIDES = (1280, 720), range(128, 3841, 2)


def run(arguments: Arguments, path: str) -> None:
    console, names = plain_console(), [path, *arguments.take_paths()]
    scenario = arguments.take("video")
    if arguments.peek("size") and not scenario:
        raise UserError("size= is that of a video, so it needs video=SCENARIO")
    size = read_size(arguments.take("size"))
    out, which, trust = arguments.take_path("out"), arguments.take("checkpoint"), arguments.take_flag("trust")
    sims = (arguments.take("sim") or EvalConfig.sim).strip("[]").split(",")
    robot = load_robot_file(choice) if (choice := arguments.take("robot")) else None
    configs = [build(EvalConfig, parse_overrides(arguments.rest) | {"sim": sim}) for sim in dict.fromkeys(sims)]
    configs = [replace(config, robot=robot) for config in configs]
    devices.choose_device(configs[0].device)
    paths = {Path(name).expanduser().resolve(): name for name in names}
    if (count := len(paths) * len(configs)) > MAX_COMPARED:
        raise UserError(f"eval compares at most {MAX_COMPARED} policies, counting each engine, and this is {count}")
    if out and _is_a_policys(out) and (count > 1 or out.resolve() not in paths):
        raise UserError(f"{out} is another run's folder or export, and is left as it is. Choose another out=")
    home = out or _default_out(path, count)

    written = None if scenario else run_of(home)
    with written.locked(", or choose another out=") if written else nullcontext(), TemporaryDirectory() as scratch:
        opened = [
            _open(name, which, trust, Path(scratch, str(index)), console) for index, name in enumerate(paths.values())
        ]
        if len({policy.has_robot for policy, _ in opened}) > 1:
            raise UserError("a robot's policy cannot be compared with a Gymnasium env's")
        for policy, _ in opened if robot else ():
            policy.require_robot("robot=")
            suite_robot(policy, robot)
        labels = _labels(list(paths))
        entries = [
            EvalEntry(f"{label} in {config.sim}" if len(configs) > 1 else label, policy, config, folder)
            for (label, (policy, folder)), config in product(zip(labels, opened, strict=True), configs)
        ]
        if scenario:
            return film(entries, scenario, size, home, console)
        out = _destination(home, entries, given=out is not None)
        out.mkdir(parents=True, exist_ok=True)
        entries = [score(entry, console) for entry in entries]
        compared = {"format_version": FORMAT_VERSION, "compared": {one.name: one.results for one in entries}}
        try:
            present(", ".join(labels), entries, out, console)
        finally:
            write_json(out / "eval.json", compared if count > 1 else entries[0].results)


def _open(
    name: str, which: str | None, trust: bool, scratch: Path, console: Console
) -> tuple[Policy, RunFolder | None]:
    """Opens a policy, and its run if it has one.

    A run stands for its export, as it does for `deploy`. Any other checkpoint is exported to `scratch`.
    """
    path = Path(name).expanduser()
    folder = RunFolder.find(path)
    if folder and (which or not folder.export.exists()):
        checkpoint = folder.load_checkpoint(which or "latest", console.print)
        write_export(trusted_config(folder, trust), checkpoint, export := scratch)
    elif which:
        raise UserError(f"checkpoint= needs a run folder, and {name} is not one")
    else:
        export = find_export(name)
    policy, folder = Policy(export), run_of(path)
    if not which and (note := later_checkpoint(policy)):
        console.print(note)
    import_for(policy, folder, trust)
    return policy, folder


def _destination(home: Path, entries: list[EvalEntry], given: bool) -> Path:
    """The folder for the results.

    It is `home`, or a folder beneath it if `home` is taken and was not `given` as out=.
    """
    scorings = list(map(_scoring, entries))
    folder, is_policy_folder = RunFolder.find(home), _is_a_policys(home)
    of_another = folder and exported(folder).get("provenance", scorings[0].provenance) != scorings[0].provenance
    if (
        is_free_for(home, scorings, is_policy_folder)
        and not of_another
        and not (is_policy_folder and scorings[0].other_robot)
    ):
        return home
    if given:
        raise UserError(f"{home} holds other results or another export, and is left as it is. Choose another out=")
    return folder_beneath(home, scorings[0])


def _scoring(entry: EvalEntry) -> Scoring:
    manifest, config = entry.policy.manifest, entry.config
    sim, device = (config.sim, config.device) if entry.policy.has_robot else (None, "cpu")
    return Scoring(manifest.get("provenance"), sim, config.seed, device, robot_id(config))


def _is_a_policys(folder: Path) -> bool:
    return bool(RunFolder.find(folder)) or (folder / "policy.json").exists()


def _labels(paths: list[Path]) -> list[str]:
    """The fewest last parts of the paths that tell them apart."""
    depths = range(1, max(len(path.parts) for path in paths) + 1)
    choices = ([str(Path(*path.parts[-depth:])) for path in paths] for depth in depths)
    return next(labels for labels in choices if len(set(labels)) == len(paths))


def _default_out(name: str, count: int) -> Path:
    path = Path(name).expanduser()
    return unused_path("compare") if count > 1 else path if path.exists() else Path("runs") / f"eval_{name}"


def read_size(text: str | None) -> Pixels:
    if text is None:
        return DEFAULT_SIZE
    found = re.fullmatch(r"\s*(\d{1,9})\s*[x\u00d7*,]\s*(\d{1,9})\s*", text.lower())
    if not found or any(int(side) not in SIDES for side in found.groups()):
        raise UserError(f"size must be as in 1280x720, with even sides from {SIDES[0]} to {SIDES[-1]}, not {text!r}")
    return int(found[1]), int(found[2])


def film(entries: list[EvalEntry], scenario: str, size: Pixels, folder: Path, console: Console) -> None:
    """The policies side by side. It scores nothing, and replaces no earlier video."""
    import_extra("av", "video=")
    demos = []
    for one in entries:
        one.policy.require_robot("video=")
        if scenario.lower() not in (named := named_demos(one.policy, one.config)):
            raise UserError(f"{one.name} has no scenario '{scenario}'. Choices: {', '.join(named)}")
        demos.append(named[scenario.lower()])
    console.print(f"Filming {scenario} at {size[0]}x{size[1]}")
    clips = [
        Clip(one.name, robot_config(one.policy, one.config.robot), demo())
        for one, demo in zip(entries, demos, strict=True)
    ]
    folder.mkdir(parents=True, exist_ok=True)
    paths = (Path(f"{stem}.mp4") for stem in numbered(folder / scenario.lower()))
    path = next(path for path in paths if not path.exists())
    write_mp4(clips, size, path)
    console.print(f"Video: {path}")
