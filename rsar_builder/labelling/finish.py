"""From an engine's prior to a proposal: the fit, and the IoU to expect of it."""

import numpy as np
import torch
from torch import Tensor

from rsar_builder.geometry.boxes import Flags, Floats, from_horizontal
from rsar_builder.labelling.engine import Prior, Samples
from rsar_builder.labelling.fit import Measurement, fit
from rsar_builder.labelling.pose import tilt, to_boxes, to_poses

# People, and the tools they draw with, leave a nearly upright box upright. A tilt within the reach loses
# up to the pull, both in standard deviations of the angle, so an object that is seen clearly keeps its tilt.
_PULL, _REACH = 0.43, 1.43


def finish(prior: Prior, samples: Samples, shifts: Floats, is_round: Flags) -> tuple[Floats, Floats]:
    """Rotated boxes (N, 5) and their expected IoU (N,)."""
    poses, spread = to_poses(prior.boxes, samples.horizontal), torch.from_numpy(prior.spread).float()
    measured = Measurement.of(samples)
    fitted = fit(poses, spread, measured)
    boxes = to_boxes(_straighten(fitted.poses, poses, spread, measured), samples.horizontal)
    boxes[:, :2] += shifts
    boxes[is_round] = from_horizontal(samples.horizontal[is_round])
    deviation = fitted.deviation.double().numpy()
    loss = deviation[:, 0] + deviation[:, 1] + deviation[:, 2] * boxes[:, 2] / boxes[:, 3] / 2
    return boxes, np.exp(-0.5 * loss * (1 + fitted.misfit.numpy() / 3) - 0.03 - 0.08 * (samples.q > 1))


def _straighten(fitted: Tensor, prior: Tensor, spread: Tensor, measured: Measurement) -> Tensor:
    tilted, deviation = tilt(fitted[:, 4]), spread[:, 2]
    pull = _PULL * deviation * torch.exp(-(tilted / deviation / _REACH).square() / 2)
    angle = fitted[:, 4] - tilted.clamp(-pull, pull)
    held = torch.cat([spread[:, :2], 0.02 * spread[:, 2:]], 1)
    refitted = fit(torch.cat([prior[:, :4], angle[:, None]], 1), held, measured).poses
    return torch.where(pull[:, None] > 0.002, refitted, fitted)
