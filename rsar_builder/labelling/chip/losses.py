"""What the two networks learn from: symmetry, the source's box, and rotated boxes where there are any."""

import math
from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor

from rsar_builder.labelling.chip import augment
from rsar_builder.labelling.chip.networks import AlongNetwork, HeadingNetwork
from rsar_builder.labelling.extents import log_extents
from rsar_builder.labelling.fit import Measurement, inverse, linearise
from rsar_builder.labelling.pose import quarter_turned
from rsar_builder.labelling.symmetry import angle_loss, symmetry_losses, wrap

_ZOOM = 0.1  # log range of a view's scale; more blurs the sizes
# Less lets a few hundred boxes be learnt by heart, and more hides a faint hull.
_LIGHTING = augment.Lighting(gamma=0.3, shade=0.3, ghost=0.35)
_JITTER = (0.0, 0.0, 0.08, 0.2, 0.07)  # of a second-pass crop: about the first pass's errors
_NEARLY_SQUARE = 0.3  # log aspect ratio under which either side may be called the long one
_ANGLE_WEIGHT = 0.5  # of two second-pass views' disagreement, against the source's box
_SPREAD_WEIGHT = 0.01  # more lets the spread take capacity from the pose
_CORRECTION_WEIGHT = 0.5  # of a person's box, against the source's


@dataclass(frozen=True)
class Lesson:
    """N objects to learn from, on the device."""

    chips: Tensor
    measured: Measurement
    corrected: Tensor
    """(N,): 1 where `corrections` holds a person's box, else 0."""
    corrections: Tensor
    """(N, 5) poses."""

    def __getitem__(self, rows: Tensor) -> Self:
        return type(self)(self.chips[rows], self.measured[rows], self.corrected[rows], self.corrections[rows])


def heading_loss(network: HeadingNetwork, lesson: Lesson) -> Tensor:
    """H2RBox-v2's three views (original, rotated, flipped), with UCR on the angle."""
    chips, coder = lesson.chips, network.coder
    start = (augment.uniform(chips, 1) * 2).floor() * (math.pi / 2)
    rotation, mirror = (augment.uniform(chips, 1) * 0.25 + 0.5) * math.pi, augment.signs(chips, 1)
    seen = network.look(
        chips,
        torch.cat([start, start + rotation, start], 1),
        torch.cat([mirror, mirror, -mirror], 1),
        augment.factors(chips, 3, _ZOOM),
        _LIGHTING,
    )
    valid = coder.is_valid(seen.m).float()
    original, rotated, flipped = seen.angles.unbind(1)
    on_rotation, on_flip = symmetry_losses(original, rotated, flipped, (rotation * mirror)[:, 0])
    symmetry = valid[:, 0] * (on_rotation * valid[:, 1] + on_flip * valid[:, 2])
    given = valid * (_misses(seen.poses, lesson).abs().mean(-1) + _correction_loss(seen.poses, lesson))
    on_circle = coder.unit_circle_weight * coder.unit_circle_loss(seen.m)
    return symmetry.mean() + (given + on_circle).mean()


def along_loss(network: AlongNetwork, lesson: Lesson, crops: Tensor) -> Tensor:
    """Two jittered and flipped views along each of the poses `crops` must agree on the angle."""
    chips = lesson.chips
    jittered = augment.jitter(crops, 2, _JITTER)
    signs = augment.signs(chips, 2, 2)
    poses, log_spread = network.look(chips, jittered, signs, lesson.measured.log_diagonal, _LIGHTING)
    misses = _misses(poses, lesson)
    symmetry = _ANGLE_WEIGHT * angle_loss(poses[:, 0, 4] - poses[:, 1, 4])
    surprise = _surprise(poses.detach(), log_spread, misses.detach(), lesson.measured)
    given = misses.abs().mean(-1) + _correction_loss(poses, lesson) + _SPREAD_WEIGHT * surprise
    return symmetry.mean() + given.mean()


def pose_loss(poses: Tensor, truth: Tensor) -> Tensor:
    """Distance (N, V) in size and heading between poses (N, V, 5) and true ones (N, 1, 5)."""
    elongation = truth[..., 2] - truth[..., 3]

    def distance(target: Tensor) -> Tensor:
        turned = wrap(poses[..., 4] - target[..., 4]).abs() * elongation.exp().clamp(max=4) / 2
        return (poses[..., 2:4] - target[..., 2:4]).abs().sum(-1) + turned

    plain, swapped = distance(truth), distance(quarter_turned(truth))
    return torch.where(elongation < _NEARLY_SQUARE, torch.minimum(plain, swapped), plain)


def _correction_loss(poses: Tensor, lesson: Lesson) -> Tensor:
    return pose_loss(poses, lesson.corrections[:, None]) * lesson.corrected[:, None] * _CORRECTION_WEIGHT


def _misses(poses: Tensor, lesson: Lesson) -> Tensor:
    """(N, V, 2): each pose's log extents less the source's. A cut side says nothing."""
    measured = lesson.measured
    misses = log_extents(poses[..., 2:4], poses[..., 4], measured.q[:, None]) - measured.sides[:, None]
    return misses * (1 - measured.cut.abs())[:, None]


def _surprise(poses: Tensor, log_spread: Tensor, misses: Tensor, measured: Measurement) -> Tensor:
    """Student's negative log likelihood (N, V) of the misses, which teaches the spread without truth."""
    views = poses.shape[1]
    _, slopes = linearise(poses[..., 2:].flatten(0, 1), measured.q[:, None].expand(-1, views).flatten())
    covariance = (slopes * (2 * log_spread).exp().view(-1, 1, 3)) @ slopes.mT
    precision, determinant = inverse(covariance + 1e-4 * torch.eye(2, device=poses.device))
    distance = (misses.view(-1, 1, 2) @ precision @ misses.view(-1, 2, 1)).flatten()
    return (3 * torch.log1p(distance / 4) + determinant.log() / 2).view(-1, views)
