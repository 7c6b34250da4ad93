"""The verbs, and what `--help` says of each."""

from typing import NamedTuple

from legged_rl.engines import ENGINES, JUDGES


class Verb(NamedTuple):
    function: str  # under `legged_rl.verbs`
    summary: str
    path: tuple[str, str] | None  # its name and meaning
    keys: dict[str, str]
    example: str


POLICY = ("POLICY", "a run folder, an export folder, or a shipped policy such as go1_flat")
CHECKPOINT = {"checkpoint=latest|best|N": "which of the run's checkpoints to read"}
TRUST = {"trust=true": "import the Python code that someone else's files name"}
HARDWARE = {
    "device=cpu|cuda": "by default cuda, if it works",
    f"sim={'|'.join(ENGINES)}": "by default native",
}
RUN = {
    "num_envs= iterations= seed=": "the run's size, length and seed",
    "minutes=": "stop after this long, and still export",
    "out=DIR": "the run folder; by default a new one in runs/",
    "resume=RUN": "go on with a run, on any engine or device",
    "checkpoint_every=100": "iterations between checkpoints",
    "keep_checkpoints=5": "how many of the latest stay, beside the best",
    "evaluate=false": "skip the closing evaluation",
    "wandb=PROJECT": "also log to Weights & Biases",
    **TRUST,
    "KEY.KEY=": "any other setting that --cfg job prints",
}
VERBS = {
    "train": Verb(
        "train.train",
        "Train a policy, then export and evaluate it.",
        None,
        {
            "task=NAME|FILE": "flat, flat_long, velocity, rough, vision, gaits, sprint, legged_gym, recover, blank, "
            "or gym with task.id=",
            "robot=go1|go2|g1|FILE": "a FILE comes from legged-rl check",
            "terrain=flat|rough|FILE": "a FILE holds heights, as PNG or NPY",
            "algo=ppo|rma|teacher": "a teacher reads the true state, and is then distilled",
            "model=mlp|gru|lstm": "the networks",
            "preset=cpu|gpu": "sizes and run length; by default it follows the device",
            **HARDWARE,
            "init=RUN|NAME": "start from a run's weights, or a shipped policy's",
            **RUN,
        },
        "train task=gaits seed=1 out=runs/gaits",
    ),
    "distill": Verb(
        "train.distill",
        "Train a deployable student from a teacher, export it and score both.",
        ("RUN", "the teacher's run folder, or go1_rough. Settings default to the teacher's"),
        {
            "task=vision": "give the student a depth camera",
            "model=mlp|gru|lstm": "the student's networks",
            "teacher.imitation=": "the share of the run spent imitating",
            "device= sim=": "as for train",
            **CHECKPOINT,
            **RUN,
        },
        "distill go1_rough task=vision",
    ),
    "export": Verb(
        "export.export",
        "Write a run's export folder again.",
        ("RUN", "a run folder"),
        {**CHECKPOINT, "out=DIR": "by default RUN/export", **TRUST},
        "export runs/mine checkpoint=best",
    ),
    "eval": Verb(
        "evaluate.evaluate",
        "Score a policy, or compare several, and write report.html.",
        POLICY,
        {
            "POLICY ...": "more to compare it with",
            f"sim={'|'.join(JUDGES)}": f"the engine, or both as {','.join(JUDGES)}",
            "device=cpu|cuda": "by default cpu",
            "seed=0": "moves the starting poses and the pushes",
            "robot=FILE": "score it on another robot.yaml, such as fit writes",
            "checkpoint=latest|best|N": "one of the run's checkpoints, in place of its export",
            "video=SCENARIO": "only write an MP4: of nominal, pushes_3, stairs_12, ...",
            "size=1280x720": "of that video, in pixels",
            "out=DIR": "by default the policy's own folder, or one in runs/",
            **TRUST,
        },
        "eval runs/mine go1_flat",
    ),
    "play": Verb(
        "play.play",
        "Drive a policy from a browser.",
        POLICY,
        {
            "port=8080 host=127.0.0.1": "where to listen. The page has no password",
            "meshes=DIR": "a copy of MuJoCo Menagerie, for the robot's looks",
            "recover=POLICY|none": "what gets it up after a fall; by default go1_recover",
            "minutes=": "exit after this long",
            **TRUST,
        },
        "play go1_gaits",
    ),
    "deploy": Verb(
        "deploy.deploy",
        "Run a policy on a Go1, a Go2 or a G1, or rehearse that. Untried on hardware.",
        POLICY,
        {
            "url=udpm://GROUP:PORT": "a Go1's LCM bridge. There is no default url",
            "url=dds://...": "a Go2 or a G1, as 'url=dds://INTERFACE?domain=N'",
            "url=sim|loopback": "rehearse: in this process, or with deploy.pyz in its own",
            "robot=FILE base=fixed": "rehearse on another robot.yaml, or hung up",
            "excite=true": "play a gentle motion for fit on a hanging robot",
            "max_speed=1 max_yaw_rate=1": "m/s and rad/s at full stick",
            "contact_counts=": "the foot sensor's reading above which a foot is down",
            "minutes=": "damp the motors and exit after this long",
            "out=DIR": "for record.csv",
        },
        "deploy go1_flat url=sim",
    ),
    "fit": Verb(
        "fit.fit",
        "Fit latency, damping, friction, armature and motor strength to a log.",
        ("RECORD", "a record.csv from deploy, or a table with time, pos_* and target_*"),
        {
            "robot=go1|go2|g1|FILE": "the robot that made the log. Required",
            "base=fixed|free": "whether it hung or walked. A record.csv says so itself",
            "kp= kd=": "the gains, unless the log has them; by default the robot's",
            "out=DIR": "for robot.yaml, fit.json and fit.html",
        },
        "fit runs/hung/record.csv robot=go2 out=fitted",
    ),
    "check": Verb(
        "check.check",
        "Examine a robot's file, stand it up, and write robot.yaml for train.",
        ("FILE", "URDF, xacro or MJCF; or a robot.yaml that you have edited"),
        {
            "feet=NAME,PATTERN": "the feet's links, in place of a guess",
            "forward=+x|-x|+y|-y": "the base link's axis that points forward, likewise",
            "out=DIR": "by default a new one in runs/",
        },
        "check my_robot.urdf out=mine",
    ),
    "bench": Verb(
        "bench.bench",
        "Measure speed and memory, beside bare MuJoCo, MuJoCo Warp and rsl_rl.",
        None,
        {
            "sim= device=": "by default all that are present",
            "num_envs=[256,1024]": "by default five counts, from 256 to 16,384",
            "seconds=10": "of timing for each figure",
            "race=true": "also train against rsl_rl, to the same errors",
            "out=DIR": "for bench.json",
            "KEY=": "train's settings that describe a run",
        },
        "bench sim=native num_envs=[1024]",
    ),
}


def epilog(verb: Verb) -> str:
    width = max(map(len, verb.keys))
    lines = [f"  {key:{width}}  {meaning}" for key, meaning in verb.keys.items()]
    return "\n".join(["settings:", *lines, "", "example:", f"  legged-rl {verb.example}"])
