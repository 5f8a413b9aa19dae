"""Random draws for training views. All are made on the device, so that a CUDA graph can replay them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import torch
from torch import Tensor
from torch.nn import functional

from rsar_builder.labelling.pose import turn

_SHADE_KNOTS = 4  # along a view's side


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


@dataclass(frozen=True)
class Lighting:
    """How the grey levels of training views (N, V, rows, columns) are disturbed."""

    gamma: float
    """The log range of their contrast."""
    shade: float = 0
    """The log deviation of a smooth gain across each view."""
    ghost: float = 0
    """The most that another object's view shows through, off centre, as a neighbour or clutter would."""

    def __call__(self, views: Tensor) -> Tensor:
        _, count, rows, columns = views.shape
        if self.ghost:
            others = views.roll((1, rows // 3, columns // 2), (0, 2, 3))
            views = views.lerp_(others, uniform(views, count, 1, 1).abs() * self.ghost)
        levels = views.add_(1).log_()
        if self.shade:
            knots = torch.randn(len(views) * count, _SHADE_KNOTS**2, device=views.device)
            levels.view(len(knots), -1).addmm_(knots, _shades(rows, columns, views.device), alpha=self.shade)
        return levels.mul_(factors(views, count, self.gamma)[..., None, None]).exp_()


@cache
def _shades(rows: int, columns: int, device: torch.device) -> Tensor:
    """(knots, pixels): what each knot adds to a view."""
    knots = torch.eye(_SHADE_KNOTS**2, device=device).view(-1, 1, _SHADE_KNOTS, _SHADE_KNOTS)
    shades: Tensor = functional.interpolate(knots, (rows, columns), mode="bilinear")
    return shades.flatten(1)
