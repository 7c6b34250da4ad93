"""Writes each shipped policy's deploy.pyz again. Run it after changing a module that the file holds."""

from legged_rl.deploy.bundle import write_bundle
from legged_rl.files import data_folder

if __name__ == "__main__":
    for manifest in data_folder("policies").glob("go1_*/policy.json"):
        write_bundle(manifest.parent)
