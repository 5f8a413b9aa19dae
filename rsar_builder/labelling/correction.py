"""Learning from people's boxes how one source's proposals for one class are off, and moving the rest alike.

Sizes are compared through the horizontal boxes that the style gives. A proposal with a wrong heading has
a wrong width too, which says nothing about the others, and that error cancels there.
"""

from dataclasses import dataclass

import numpy as np
import torch

from rsar_builder.geometry.boxes import Flags, Floats, normalise
from rsar_builder.geometry.overlap import paired_iou
from rsar_builder.labelling.fit import linearise

# People redraw the boxes that are off most and accept small errors. Alone, the redrawn ones overstate
# what all have in common about 2.5 times; at this weight the accepted ones balance that.
_ACCEPTED_WEIGHT = 0.4
_ACCEPTED_IOU = 0.85  # what an accepted box is taken to reach at least
_SHIFT_PRIOR = 0.5  # pixels
_SIZE_PRIOR = np.array([0.05, 0.7, 0.05, 0.08, 0.7, 0.08])  # deviations of the weights of `_features`
_SURE_AFTER = 20  # decisions at which people's boxes and the model's own doubt count the same


@dataclass(frozen=True)
class Correction:
    shift: Floats
    """(2,) pixels."""
    weights: Floats
    """(6,) of `_features`."""
    doubt: float = 1.0
    """The power to which the expected IoU is raised."""

    def apply(self, boxes: Floats, expected_iou: Floats) -> tuple[Floats, Floats]:
        sizes = boxes[:, 2:4] * np.exp((_features(boxes) @ self.weights).clip(-0.5, 0.5))
        return normalise(
            np.column_stack([boxes[:, :2] + self.shift, sizes, boxes[:, 4]])
        ), expected_iou**self.doubt


def learn_correction(
    proposed: Floats, expected_iou: Floats, q: Floats, decided: Floats, accepted: Flags
) -> Correction:
    """From N proposals and the boxes that people left in their place."""
    weight = np.where(accepted, _ACCEPTED_WEIGHT, 1.0)
    offsets = decided[:, :2] - proposed[:, :2]
    shift = _regress(np.tile(np.eye(2), (len(q), 1, 1)), offsets, weight, np.full(2, _SHIFT_PRIOR), noise=1.0)
    (ours, slopes), (theirs, _) = _extents(proposed, q), _extents(decided, q)
    weights = _regress(slopes[..., :2] @ _features(proposed), theirs - ours, weight, _SIZE_PRIOR, noise=0.06)

    moved, _ = Correction(shift, weights).apply(proposed, expected_iou)
    reached = np.where(accepted, np.maximum(expected_iou, _ACCEPTED_IOU), paired_iou(moved, decided))
    doubt = (1 - reached.mean()) / (1 - expected_iou.mean())
    # A model that was trained on these boxes flatters itself on them, so good news is discounted.
    return Correction(shift, weights, max(float(doubt ** (len(q) / (len(q) + _SURE_AFTER))), 0.8))


def _features(boxes: Floats) -> Floats:
    """(N, 2, 6): for each of log w and log h, a factor, a margin in pixels and a factor for slanted boxes."""
    features = np.zeros((len(boxes), 2, 2, 3))
    for side in (0, 1):
        pixel = 1 / np.maximum(boxes[:, 2 + side], 4)
        features[:, side, side] = np.column_stack(
            [np.ones(len(boxes)), pixel, np.abs(np.sin(2 * boxes[:, 4]))]
        )
    return features.reshape(-1, 2, 6)


def _extents(boxes: Floats, q: Floats) -> tuple[Floats, Floats]:
    shape = np.column_stack([np.log(boxes[:, 2:4]), boxes[:, 4]])
    extents, slopes = linearise(torch.from_numpy(shape), torch.from_numpy(q))
    return extents.numpy(), slopes.numpy()


def _regress(design: Floats, targets: Floats, weight: Floats, prior: Floats, noise: float) -> Floats:
    """Ridge regression of `targets` (N, 2) on `design` (N, 2, K), in which outliers count less (Huber)."""
    rows, values = design.reshape(-1, len(prior)), targets.flatten()
    solution: Floats = np.zeros(len(prior))
    for _ in range(5):
        trust = weight.repeat(2) / np.maximum(np.abs(values - rows @ solution) / (2 * noise), 1) / noise**2
        solution = np.linalg.solve(
            (rows.T * trust) @ rows + np.diag(prior**-2.0), (rows.T * trust) @ values
        ).astype(float)
    return solution
