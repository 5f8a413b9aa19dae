"""The horizontal box that a source would draw around a rotated one.

    W = ((w·|cos θ|)^q + (h·|sin θ|)^q)^(1/q)        H = ((w·|sin θ|)^q + (h·|cos θ|)^q)^(1/q)

q is the drawing style: 1 for a rectangle's envelope, 2 for a box drawn tight around an ellipse.
"""

import torch
from torch import Tensor

_SOFTNESS = 1e-6  # keeps log |cos θ| and its gradient finite on the axes


def log_extents(log_size: Tensor, angle: Tensor, q: Tensor) -> Tensor:
    """(log W, log H) (..., 2) from (log w, log h) (..., 2), θ (...) and q (...)."""
    along = torch.log(torch.stack([angle.cos(), angle.sin()], -1).square() + _SOFTNESS) / 2
    power = q[..., None]
    long, short = log_size[..., :1] + along, log_size[..., 1:] + along.flip(-1)
    return torch.logaddexp(power * long, power * short) / power
