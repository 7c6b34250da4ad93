"""How long the runtime takes for one step of one robot, on its one thread."""

import json
import time
from itertools import cycle, islice

import numpy as np

from legged_rl.deploy import Policy
from legged_rl.settings.files import shipped_policies

STEPS, WARM_UP = 10_000, 100


def measure_runtime() -> dict[str, dict[str, float]]:
    """Times one call of each shipped policy, on its recorded inputs. The time includes the checks on them."""
    results = {}
    for name, folder in shipped_policies().items():
        policy, steps, times = Policy(folder), json.loads((folder / "sequence.json").read_bytes()), []
        inputs = [{key: np.array(value) for key, value in step.items() if key != "joint_target"} for step in steps]
        for readings in islice(cycle(inputs), WARM_UP + STEPS):
            started = time.perf_counter()
            policy(**readings)
            times.append(1000 * (time.perf_counter() - started))
        median, high = np.percentile(times[WARM_UP:], [50, 99]).tolist()
        results[name] = {"median_ms": median, "p99_ms": high}
    return results
