"""Random numbers as a hash of an env's key, its count of steps, and the number's place in the step.

So an env's numbers depend on no other env, and neither on threads nor on the width of a vector.
"""

import torch
from torch import Tensor

GOLDEN = -0x61C88647  # 2^32 over the golden ratio, as an int32
FRACTION_BITS = 24  # that a float32 holds


def draw_seeds(num_envs: int, device: torch.device) -> Tensor:
    """Draws seeds [env, 2] from torch's generator: each env's key, and the start of its counter."""
    return torch.randint(-(2**31), 2**31, (num_envs, 2), dtype=torch.int32, device=device)


class Random:
    """The numbers of one step. Each call takes the next few."""

    def __init__(self, seeds: Tensor) -> None:
        key, count = seeds.split(1, 1)
        self.next_seeds = torch.cat([key, count + 1], 1)
        self._base, self._used = _mix(key ^ _mix(count)), 0

    def rand(self, width: int) -> Tensor:
        """Uniform numbers [env, width] in [0, 1)."""
        return _shifted(self._bits(width), 32 - FRACTION_BITS).float() * 2.0**-FRACTION_BITS

    def uniform(self, low: Tensor | float, high: Tensor | float, width: int) -> Tensor:
        """Uniform numbers [env, width] from `low` to `high`."""
        return self.rand(width) * (high - low) + low

    def normal(self, width: int) -> Tensor:
        """Standard normal numbers [env, width], by the Box-Muller transform."""
        return (-2 * (1 - self.rand(width)).log()).sqrt() * (2 * torch.pi * self.rand(width)).cos()

    def seeds(self) -> Tensor:
        """Seeds for a separate `Random`, from which a function may draw as much as it likes."""
        return self._bits(2)

    def _bits(self, width: int) -> Tensor:
        places = torch.arange(self._used, self._used + width, dtype=torch.int32, device=self._base.device)
        self._used += width
        return _mix(self._base + places * GOLDEN)


def _mix(bits: Tensor) -> Tensor:
    """MurmurHash3's finaliser, in which each bit of the input flips half of the output's."""
    bits = (bits ^ _shifted(bits, 16)) * (0x85EBCA6B - 2**32)
    bits = (bits ^ _shifted(bits, 13)) * (0xC2B2AE35 - 2**32)
    return bits ^ _shifted(bits, 16)


def _shifted(bits: Tensor, count: int) -> Tensor:
    """A logical shift to the right. torch's own shift would bring the sign in."""
    return (bits >> count) & (2 ** (32 - count) - 1)
