"""A rotated box as seen from its horizontal box, which is how the fit and the chip engine hold it.

A **pose** is (x, y, log w, log h, θ), measured from the horizontal box's centre in units of its
diagonal. Unlike a box it may have h > w and any θ, so that it can change smoothly.
"""

import math

import numpy as np
import torch
from torch import Tensor

from rsar_builder.geometry.boxes import Floats, normalise
from rsar_builder.labelling.symmetry import wrap


def frames(horizontal: Floats) -> tuple[Floats, Floats]:
    """Each horizontal box's centre (N, 2) and diagonal (N, 1)."""
    low, high = horizontal[:, :2], horizontal[:, 2:]
    return (low + high) / 2, np.linalg.norm(high - low, axis=1, keepdims=True)


def log_sides(horizontal: Floats) -> Tensor:
    """(log W, log H) (N, 2) of the horizontal boxes themselves, in a pose's units."""
    return torch.from_numpy(np.log((horizontal[:, 2:] - horizontal[:, :2]) / frames(horizontal)[1])).float()


def to_poses(boxes: Floats, horizontal: Floats) -> Tensor:
    centre, diagonal = frames(horizontal)
    columns = [(boxes[:, :2] - centre) / diagonal, np.log(boxes[:, 2:4] / diagonal), boxes[:, 4]]
    return torch.from_numpy(np.column_stack(columns)).float()


def to_boxes(poses: Tensor, horizontal: Floats) -> Floats:
    centre, diagonal = frames(horizontal)
    rows = poses.cpu().double().numpy()
    return normalise(
        np.column_stack([centre + rows[:, :2] * diagonal, np.exp(rows[:, 2:4]) * diagonal, rows[:, 4]])
    )


def turn(points: Tensor, angle: Tensor) -> Tensor:
    """`points` (..., 2) turned clockwise by `angle` (...)."""
    x, y = points.unbind(-1)
    return torch.stack([x * angle.cos() - y * angle.sin(), x * angle.sin() + y * angle.cos()], -1)


def tilt(angle: Tensor) -> Tensor:
    """The angle from the nearest of the image's axes, in [−π/4, π/4)."""
    return wrap(2 * angle) / 2


def quarter_turned(poses: Tensor) -> Tensor:
    """The same rectangles, written with w and h swapped."""
    return torch.cat([poses[..., :2], poses[..., 2:4].flip(-1), poses[..., 4:] + math.pi / 2], -1)


def long_side_first(poses: Tensor) -> Tensor:
    return torch.where(poses[..., 3:4] > poses[..., 2:3], quarter_turned(poses), poses)


def nearest_form(poses: Tensor, angle: Tensor) -> Tensor:
    """The same rectangles, each written with its θ within 45° of `angle` (...)."""
    across = wrap(poses[..., 4] - angle).abs() > math.pi / 4
    near = torch.where(across[..., None], quarter_turned(poses), poses)
    return torch.cat([near[..., :4], (angle + wrap(near[..., 4] - angle))[..., None]], -1)


def average(poses: Tensor) -> tuple[Tensor, Tensor]:
    """The mean (N, 5) and standard deviation (N, 5) of each object's poses (N, V, 5) in V views."""
    # A rectangle repeats every quarter turn once w and h may swap, so the circular mean is of 4θ.
    fourfold = 4 * poses[..., 4]
    heading = torch.atan2(fourfold.sin().sum(1), fourfold.cos().sum(1)) / 4
    near = nearest_form(poses, heading[:, None])
    mean, deviation = near.mean(1), near.std(1, correction=0)
    swapped = mean[:, 3:4] > mean[:, 2:3]
    return long_side_first(mean), torch.where(swapped, deviation[:, [0, 1, 3, 2, 4]], deviation)
