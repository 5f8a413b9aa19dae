"""The Unit Cycle Resolver (Zhang et al., CVPR 2025), and the angle coders that it is compared with.

A rectangle's angle has period π, so a network predicts a point `m` on a circle instead:

    n = 2:  m = (cos 2θ, sin 2θ)            on the circle when Σm² = 1
    n = 3:  m_k = cos(2θ + 2πk/3)           on the circle when Σm² = 3/2 and Σm = 0
"""

import math
from dataclasses import dataclass, replace
from typing import Literal

import torch
from torch import Tensor

# Within this squared distance of the origin the angle is 0, which keeps atan2's gradient finite.
_ORIGIN = 1e-8


@dataclass(frozen=True)
class AngleCoder:
    dimensions: Literal[2, 3] = 2
    unit_circle_weight: float = 0.05
    """λ_uc. With 0, and no invalid region, this is ACM (n = 2) or PSC (n = 3)."""
    m_invalid: float = 0.2
    hard: bool = False
    """Normalise predictions onto the circle in place of the loss."""

    def encode(self, angle: Tensor) -> Tensor:
        """Angles (...) in radians as points (..., n)."""
        if self.dimensions == 2:
            return torch.stack([torch.cos(2 * angle), torch.sin(2 * angle)], -1)
        return torch.stack([torch.cos(2 * angle + 2 * math.pi * k / 3) for k in range(3)], -1)

    def plane(self, m: Tensor) -> Tensor:
        """Points (..., n) in the plane of the circle, where an exact one is (cos 2θ, sin 2θ)."""
        if self.dimensions == 2:
            return m
        a, b, c = m.unbind(-1)
        return torch.stack([(2 * a - b - c) / 3, (c - b) / math.sqrt(3)], -1)

    def constrain(self, m: Tensor) -> Tensor:
        """A network's raw output as this coder's prediction."""
        return self.encode(self.decode(m)) if self.hard else m

    def decode(self, m: Tensor) -> Tensor:
        """Points (..., n) as angles (...) in [−π/2, π/2)."""
        x, y = self.plane(m).unbind(-1)
        at_origin = x * x + y * y < _ORIGIN
        angle = torch.atan2(y.masked_fill(at_origin, 0), x.masked_fill(at_origin, 1)) / 2
        return torch.where(angle >= math.pi / 2, angle - math.pi, angle)

    def is_valid(self, m: Tensor) -> Tensor:
        """False (...) in the invalid region, where the angle is noise and only `unit_circle_loss` applies."""
        return m.square().sum(-1) >= self.m_invalid

    def unit_circle_loss(self, m: Tensor) -> Tensor:
        """L_uc (...) = |n/2 − Σm²| + [n = 3]·|Σm|, before its weight."""
        loss = (self.dimensions / 2 - m.square().sum(-1)).abs()
        return loss + m.sum(-1).abs() if self.dimensions == 3 else loss


CODERS = {
    "ucr2": AngleCoder(2),
    "ucr3": AngleCoder(3),
    "acm": AngleCoder(2, 0.0, 0.0),
    "psc": AngleCoder(3, 0.0, 0.0),
    "hard": AngleCoder(2, 0.0, 0.0, hard=True),
}


# By engine. On chips no coder measures clearly better than ACM: docs/coders.md.
DEFAULT_CODERS = {"chip": "acm", "detector": "ucr2"}


def named_coder(name: str, m_invalid: float = 0.2) -> AngleCoder:
    """One of `CODERS`. `m_invalid` applies to UCR alone: the others have no invalid region."""
    coder = CODERS[name]
    return replace(coder, m_invalid=m_invalid) if coder.unit_circle_weight else coder
