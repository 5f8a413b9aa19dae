"""From an engine's prior to a proposal: the fit, and the IoU to expect of it."""

import numpy as np
import torch

from rsar_builder.geometry.boxes import Flags, Floats, from_horizontal
from rsar_builder.labelling.engine import Prior, Samples
from rsar_builder.labelling.fit import Measurement, fit
from rsar_builder.labelling.pose import to_boxes, to_poses


def finish(prior: Prior, samples: Samples, shifts: Floats, is_round: Flags) -> tuple[Floats, Floats]:
    """Rotated boxes (N, 5) and their expected IoU (N,)."""
    fitted = fit(
        to_poses(prior.boxes, samples.horizontal), torch.from_numpy(prior.spread), Measurement.of(samples)
    )
    boxes = to_boxes(fitted.poses, samples.horizontal)
    boxes[:, :2] += shifts
    boxes[is_round] = from_horizontal(samples.horizontal[is_round])
    deviation = fitted.deviation.double().numpy()
    loss = deviation[:, 0] + deviation[:, 1] + deviation[:, 2] * boxes[:, 2] / boxes[:, 3] / 2
    return boxes, np.exp(-0.5 * loss * (1 + fitted.misfit.numpy() / 3) - 0.03 - 0.08 * (samples.q > 1))
