"""Random draws for training views. All are made on the device, so that a CUDA graph can replay them."""

from collections.abc import Sequence

import torch
from torch import Tensor

from rsar_builder.labelling.pose import turn


def uniform(like: Tensor, *shape: int) -> Tensor:
    """Between −1 and 1, of shape (len(like), *shape)."""
    return torch.rand(len(like), *shape, device=like.device) * 2 - 1


def signs(like: Tensor, *shape: int) -> Tensor:
    return (uniform(like, *shape) > 0).float() * 2 - 1


def factors(like: Tensor, views: int, most: float) -> Tensor:
    """Between exp(−most) and exp(most)."""
    return (uniform(like, views) * most).exp()


def jitter(poses: Tensor, views: int, deviations: Sequence[float], strength: Tensor | float = 1) -> Tensor:
    """Disturbed copies (N, V, 5) of poses (N, 5). The centre's deviations are shares of w and h."""
    draws = torch.randn(len(poses), views, 5, device=poses.device) * strength
    steps = torch.stack([draw * each for draw, each in zip(draws.unbind(-1), deviations, strict=True)], -1)
    poses = poses[:, None]
    # A thin object leaves its stretched view after a smaller turn than a stout one.
    stoutness = ((poses[..., 3:4] - poses[..., 2:3]).exp() * 3.5).clamp(max=2.5)
    centre = turn(steps[..., :2] * poses[..., 2:4].exp(), poses[..., 4])
    return poses + torch.cat([centre, steps[..., 2:4], steps[..., 4:] * stoutness], -1)
