"""From an engine's prior to a proposal: the fit, and the IoU to expect of it. Shared by the engines."""

import torch
from torch import Tensor

from rsar_builder.geometry.boxes import Flags, Floats, from_horizontal
from rsar_builder.labelling.engine import Prior, Samples
from rsar_builder.labelling.fit import Fitted, Measurement, fit
from rsar_builder.labelling.pose import tilt, to_boxes, to_poses, turn

# People, and the tools they draw with, leave a nearly upright box upright. A tilt within the reach loses
# up to the pull, both in standard deviations of the angle, so an object that is seen clearly keeps its tilt.
_PULL, _REACH = 0.5, 1.5
# An envelope's centre is its box's. A tight box's is not, so the centre moves this far to the engine's.
_CENTRE_TRUST = 0.65

# What each kind of doubt adds to 1 / IoU − 1. docs/labelling.md says how they were fitted.
_SIZE, _SIZE_BY_MISFIT, _ANGLE, _OFF_CENTRE, _CUT = 0.56, 0.15, 0.29, 0.17, 0.08
_TIGHT, _TIGHT_PIXELS, _ROUND = 0.085, 0.18, 0.02
_MOST_MISFIT = 6


def finish(prior: Prior, samples: Samples, is_round: Flags) -> tuple[Floats, Floats]:
    """Rotated boxes (N, 5) and their expected IoU (N,)."""
    seen, spread = to_poses(prior.boxes, samples.horizontal), torch.from_numpy(prior.spread).float()
    measured = Measurement.of(samples)
    fitted = fit(seen, spread, measured)
    poses = _straighten(fitted.poses, seen, spread, measured)
    poses[:, :2] = torch.lerp(poses[:, :2], seen[:, :2], _CENTRE_TRUST * (measured.q > 1)[:, None])
    boxes = to_boxes(poses, samples.horizontal)
    boxes[is_round] = from_horizontal(samples.horizontal[is_round])

    doubt = torch.where(torch.from_numpy(is_round), _ROUND, _doubt(fitted, seen, spread))
    width = torch.from_numpy(boxes[:, 3]).clamp(min=2)
    doubt = doubt + (measured.q > 1) * (_TIGHT + _TIGHT_PIXELS / width) + _CUT * measured.cut.abs().sum(1)
    return boxes, (1 / (1 + doubt)).numpy()


def _straighten(fitted: Tensor, seen: Tensor, spread: Tensor, measured: Measurement) -> Tensor:
    tilted, deviation = tilt(fitted[:, 4]), spread[:, 2]
    pull = _PULL * deviation * torch.exp(-(tilted / deviation / _REACH).square() / 2)
    angle = fitted[:, 4] - tilted.clamp(-pull, pull)
    held = torch.cat([spread[:, :2], 0.02 * spread[:, 2:]], 1)
    refitted = fit(torch.cat([seen[:, :4], angle[:, None]], 1), held, measured).poses
    return torch.where(pull[:, None] > 0.002, refitted, fitted)


def _doubt(fitted: Fitted, seen: Tensor, spread: Tensor) -> Tensor:
    """The engine's own, and how far it is from the source's box."""
    _, _, log_w, log_h, angle = fitted.poses.unbind(1)
    sizes = fitted.deviation[:, :2].sum(1) * (_SIZE + _SIZE_BY_MISFIT * fitted.misfit.clamp(max=_MOST_MISFIT))
    off_centre = (turn(seen[:, :2], -angle) / fitted.poses[:, 2:4].exp()).abs().sum(1)
    return sizes + _ANGLE * spread[:, 2] * (log_w - log_h).abs().exp() + _OFF_CENTRE * off_centre
