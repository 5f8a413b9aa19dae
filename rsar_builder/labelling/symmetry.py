"""H2RBox-v2's symmetry learning (Yu et al., NeurIPS 2023): an angle turns and flips with its image."""

import math

import torch
from torch import Tensor
from torch.nn import functional

_BETA = 0.1  # radians below which the loss is quadratic


def wrap(angle: Tensor) -> Tensor:
    """The same heading in [−π/2, π/2)."""
    return torch.remainder(angle + math.pi / 2, math.pi) - math.pi / 2


def angle_loss(difference: Tensor) -> Tensor:
    """Smooth L1 of each difference between headings, modulo π."""
    wrapped = wrap(difference)
    return functional.smooth_l1_loss(wrapped, torch.zeros_like(wrapped), reduction="none", beta=_BETA)


def symmetry_losses(
    original: Tensor, rotated: Tensor, flipped: Tensor, rotation: Tensor
) -> tuple[Tensor, Tensor]:
    """Each object's loss for θ_rot − θ ≡ r and for θ_flip + θ ≡ 0, from its angle in the three views."""
    return angle_loss(rotated - original - rotation), angle_loss(flipped + original)
