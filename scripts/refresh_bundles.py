"""Writes each shipped policy's deploy.pyz again. Run it after changing a module that the file holds."""

from legged_rl.export.bundle import write_bundle
from legged_rl.files import shipped_policies

if __name__ == "__main__":
    for folder in shipped_policies().values():
        write_bundle(folder)
