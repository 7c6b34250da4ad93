"""Writes each shipped policy's deploy.pyz again. Run it after changing a module that the file holds.

After changing the suite, add the word `verdicts`, and it also scores them again, which takes a few minutes.
"""

import sys

from legged_rl.deploy import Policy
from legged_rl.evaluate import run_suite
from legged_rl.export.bundle import write_bundle
from legged_rl.export.write import record_verdict
from legged_rl.settings.files import shipped_policies
from legged_rl.settings.schema import EvalConfig

if __name__ == "__main__":
    for name, folder in shipped_policies().items():
        write_bundle(folder)
        if "verdicts" in sys.argv:
            verdict = run_suite(policy := Policy(folder), config := EvalConfig())["verdict"]
            record_verdict(policy, verdict | {"seed": config.seed})
            print(name, verdict["advice"])
