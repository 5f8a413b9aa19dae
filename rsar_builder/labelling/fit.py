"""The fit: the likeliest rotated box, given what an engine sees and the box that the source drew.

The source's box gives two equations (`extents`) for three unknowns, and near 45° they cannot tell w
from h. The engine's prior settles the rest. Everything here is in the units of a `pose`.
"""

from dataclasses import dataclass, fields
from typing import Self

import numpy as np
import torch
from torch import Tensor

from rsar_builder.labelling.engine import Samples
from rsar_builder.labelling.extents import log_extents
from rsar_builder.labelling.pose import frames, log_sides, tilt

_STEPS = 6
_LONGEST_STEP = 0.3  # in log size or radians; the equations bend too much for more
_NUDGE = 1e-3
_MOST_EXCESS = 0.4  # of a log size over the source's side along it; a thin box at 45° has 0.35

# How far a side of the source's box strays from the equations: a share of its length, and some pixels.
_ENVELOPE_NOISE, _TIGHT_NOISE = (0.003, 0.03), (0.015, 0.2)
_CUT_NOISE = 0.04  # for a side that ends at the image's edge, and so may have been clipped
_AT_EDGE = 0.5  # pixels


@dataclass(frozen=True)
class Measurement:
    """What N source boxes say about their objects."""

    sides: Tensor
    """(N, 2): log W and log H."""
    noise: Tensor
    """(N, 2): their standard deviations."""
    q: Tensor
    cut: Tensor
    """(N, 2): along x and y, −1 or 1 where the box ends at the image's low or high edge, else 0."""
    log_diagonal: Tensor
    """(N,): in pixels."""

    @classmethod
    def of(cls, samples: Samples) -> Self:
        low, high = samples.horizontal[:, :2], samples.horizontal[:, 2:]
        files = map(samples.files.__getitem__, samples.image.tolist())
        sizes = np.array([(file.width, file.height) for file in files]).reshape(-1, 2)
        # Sources that count pixels from 0 to width − 1 stop one short of the high edge.
        at_low, at_high = np.abs(low) <= _AT_EDGE, np.abs(sizes - _AT_EDGE - high) <= 2 * _AT_EDGE
        share, pixels = np.where(samples.q[:, None] == 1, _ENVELOPE_NOISE, _TIGHT_NOISE).T[..., None]
        noise = np.hypot(np.where(at_low | at_high, _CUT_NOISE, share), pixels / (high - low))
        arrays = noise, samples.q, at_high.astype(float) - at_low, np.log(frames(samples.horizontal)[1][:, 0])
        return cls(log_sides(samples.horizontal), *(torch.from_numpy(each).float() for each in arrays))

    def __getitem__(self, rows: Tensor | slice) -> Self:
        return type(self)(*(getattr(self, field.name)[rows] for field in fields(self)))

    def to(self, device: torch.device) -> Self:
        return type(self)(*(getattr(self, field.name).to(device) for field in fields(self)))


@dataclass(frozen=True)
class Fitted:
    poses: Tensor
    """(N, 5), with w and h in the prior's order."""
    deviation: Tensor
    """(N, 3): of log w, log h and θ."""
    misfit: Tensor
    """(N,): how far the prior and the source's box disagree, in standard deviations."""


def fit(prior: Tensor, spread: Tensor, measured: Measurement) -> Fitted:
    """Gauss-Newton from the poses `prior` (N, 5), whose log w, log h and θ have the deviations `spread`."""
    start, spread, q = prior[:, 2:].double(), spread.double(), measured.q.double()
    shape = aim = _within(start, measured)
    freedom = spread.clone()
    axis = start[:, 2] - tilt(start[:, 2])
    for _ in range(_STEPS):
        extents, slopes = linearise(shape, q)
        shared = freedom[..., None].square() * slopes.mT
        gain = shared @ inverse(slopes @ shared + torch.diag_embed(measured.noise.square()))[0]
        innovation = (measured.sides - extents)[..., None] + slopes @ (shape - aim)[..., None]
        shape = shape + (aim + (gain @ innovation)[..., 0] - shape).clamp(-_LONGEST_STEP, _LONGEST_STEP)
        # The extents are least on an axis. A box that turns past it to get thinner is held there instead.
        past = (shape[:, 2] < axis) != (start[:, 2] < axis)
        shape[:, 2], aim[:, 2] = axis.where(past, shape[:, 2]), axis.where(past, aim[:, 2])
        freedom[:, 2] *= ~past
    extents = log_extents(shape[:, :2], shape[:, 2], q)
    misfit = torch.cat([(shape - start) / spread, (measured.sides - extents) / measured.noise], 1).norm(dim=1)
    # A cut box's far side is where it should be, so what is missing of it lies beyond the edge.
    centre = measured.cut * (extents.exp() - measured.sides.exp()).clamp(min=0) / 2
    deviation = (spread.square() - (gain * shared).sum(-1)).clamp(min=0).sqrt()
    return Fitted(torch.cat([centre, shape], 1).float(), deviation.float(), misfit.float())


def _within(shape: Tensor, measured: Measurement) -> Tensor:
    """The nearest shape that does not stick far out of the source's box, as it may for a very thin one."""
    angle, room = shape[:, 2:], measured.sides.double() + _MOST_EXCESS
    room = room.where(angle.cos().abs() > angle.sin().abs(), room.flip(1))
    sizes = shape[:, :2].minimum(room)
    tilted, most = tilt(angle), (room.flip(1) - sizes).amin(1, keepdim=True).exp()
    return torch.cat([sizes, angle - tilted + tilted.clamp(-most, most)], 1)


def linearise(shape: Tensor, q: Tensor) -> tuple[Tensor, Tensor]:
    """Log extents (N, 2) at (log w, log h, θ) (N, 3), and their Jacobian (N, 2, 3)."""
    nudged = shape[:, None] + _NUDGE * torch.eye(4, 3, dtype=shape.dtype, device=shape.device)
    extents = log_extents(nudged[..., :2], nudged[..., 2], q[:, None])
    return extents[:, 3], ((extents[:, :3] - extents[:, 3:]) / _NUDGE).mT


def inverse(matrices: Tensor) -> tuple[Tensor, Tensor]:
    """Inverses and determinants of symmetric (N, 2, 2), in closed form: LAPACK takes them one by one."""
    a, b, _, d = matrices.flatten(1).unbind(1)
    determinant = (a * d - b * b).clamp(min=1e-12)
    return torch.stack([d, -b, -b, a], 1).view(-1, 2, 2) / determinant[:, None, None], determinant
