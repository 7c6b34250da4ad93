"""Recording torch code once, and replaying it without Python: as CUDA graphs, or as a tape on the CPU's cores."""

from legged_rl.compiler.replay.replay import Replay, in_parallel, outside, parts, taping
from legged_rl.compiler.replay.thread_tuner import ThreadTuner

__all__ = ["Replay", "ThreadTuner", "in_parallel", "outside", "parts", "taping"]
