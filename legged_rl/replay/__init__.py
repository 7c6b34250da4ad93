"""Recording torch code once, and replaying it without Python: as CUDA graphs, or as a tape on the CPU's cores."""

from legged_rl.replay.governor import Governor
from legged_rl.replay.replay import Replay, outside, parts, side_by_side, taping

__all__ = ["Governor", "Replay", "outside", "parts", "side_by_side", "taping"]
