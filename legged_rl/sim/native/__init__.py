"""Our own engine: rigid-body dynamics written over scalars, and compiled for the robot at hand.

The algorithms are those of Featherstone's Rigid Body Dynamics Algorithms, and the constraints follow MuJoCo's soft
model. Everything is in the base's axes and about its origin, so no transform is needed between links, and the zeros in
a robot's geometry drop out as the code is traced. Degrees of freedom are the base's linear velocity, its angular
velocity, and then the joints.
"""

from legged_rl.sim.native.simulator import NativeSimulator

__all__ = ["NativeSimulator"]
