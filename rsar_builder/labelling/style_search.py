"""Finding how a source draws its boxes, from the pixels and with no rotated box.

The starting model measures each object without using its box's shape. Along the axes every style
gives the same box, so objects there fix the source's margins, and slanted ones then tell q.
"""

import math
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from rsar_builder.labelling.chip.chips import cut_chips
from rsar_builder.labelling.chip.engine import ChipEngine
from rsar_builder.labelling.engine import Samples
from rsar_builder.labelling.extents import log_extents
from rsar_builder.labelling.fit import Measurement
from rsar_builder.labelling.pose import long_side_first

_MOST_BOXES = 400  # looked at for each class: q settles well before
# 1 is an envelope, 2 is tight around an ellipse, and a cross such as an aircraft has far more.
_Q = torch.cat([torch.ones(1), torch.logspace(0.15, 3, 30, base=2)])
_TIGHT_Q, _TIGHT_Q_SPREAD = 1.7, 0.2  # what drawn boxes tend to have, and the scale of its log
# Margins: how much longer and wider than the starting model's box a source's are, in log size.
# Their prior has heavy tails: of a faint object the model sees only a part, which must not pass for a low q.
_MARGINS = torch.cartesian_prod(
    torch.cat([torch.arange(-0.15, 0.16, 0.025), torch.tensor([0.2, 0.25, 0.3, 0.4])]),
    torch.arange(-0.3, 1.11, 0.1),
)
_MARGIN_MEAN, _MARGIN_SPREAD = (0.0, 0.25), (0.04, 0.17)
_MISS = 0.07  # the scale of the starting model's errors in log extents
# Its errors on one source are alike, so evidence counts for no more than this many boxes.
_INDEPENDENT_BOXES = 25
# With a few boxes the style stays in doubt. A q in between then does well on either, where taking drawn
# boxes for envelopes does worse than leaving them. So the prior log odds lean towards drawn boxes,
# and a few boxes, which often come from one image, count for less.
_TIGHT_ODDS, _FEW_BOXES = 1.2, 6
_ENVELOPE_Q = 1.17  # a source with no class above this is taken to hold exact envelopes
_SQUARE = 0.15  # median |log W/H| under which a class may be round


@dataclass(frozen=True)
class Finding:
    q: float
    looks_round: bool


@dataclass(frozen=True)
class _Evidence:
    likelihood: Tensor
    """Its log, for each of `_Q`."""
    looks_round: bool


def search_styles(classes: list[Samples], engine: ChipEngine) -> list[Finding]:
    """The style of each class of one source.

    A source publishes envelopes for all its classes or for none, so they decide that together.
    """
    evidence = [_look(samples, engine) for samples in classes]
    prior = (-2 * torch.log1p(((_Q[1:] / _TIGHT_Q).log() / _TIGHT_Q_SPREAD).square() / 3)).log_softmax(0)
    posteriors = [each.likelihood[1:] + prior for each in evidence]
    odds = sum(
        float(posterior.logsumexp(0) - each.likelihood[0])
        for each, posterior in zip(evidence, posteriors, strict=True)
        if not each.looks_round
    )
    boxes = sum(map(len, classes))
    chance = float(torch.tensor(odds * boxes / (boxes + _FEW_BOXES) + _TIGHT_ODDS).sigmoid())
    qs = [math.exp(chance * float(each.softmax(0) @ _Q[1:].log())) for each in posteriors]
    if all(q < _ENVELOPE_Q or each.looks_round for q, each in zip(qs, evidence, strict=True)):
        qs = [1.0] * len(qs)
    return [Finding(round(q, 2), each.looks_round) for q, each in zip(qs, evidence, strict=True)]


def _look(samples: Samples, engine: ChipEngine) -> _Evidence:
    samples = samples[np.unique(np.linspace(0, len(samples) - 1, _MOST_BOXES).round().astype(np.int64))]
    chips = next(cut_chips(samples, len(samples))).to(engine.device)
    measured = Measurement.of(samples)
    crops, roundness = engine.first_pass(chips)
    poses = long_side_first(
        engine.second_pass(chips, crops, measured.log_diagonal.to(engine.device))[0]
    ).cpu()
    square = (measured.sides[:, 0] - measured.sides[:, 1]).abs().median() < _SQUARE
    whole = ~measured.cut.any(1)
    return _Evidence(_likelihood(poses[whole], measured.sides[whole]), bool(square and roundness.mean() > 0))


def _likelihood(poses: Tensor, sides: Tensor) -> Tensor:
    """Of each q, with the margins summed out."""
    sizes = poses[:, 2:4] + _MARGINS[:, None]
    unusual = ((_MARGINS - torch.tensor(_MARGIN_MEAN)) / torch.tensor(_MARGIN_SPREAD)).square().sum(1)
    prior = -2.5 * torch.log1p(unusual / 3)
    weight = _INDEPENDENT_BOXES / (len(poses) + _INDEPENDENT_BOXES)
    likelihoods = []
    for q in _Q:
        misses = (log_extents(sizes, poses[:, 4], q) - sides) / _MISS
        fits = -3 * torch.log1p(misses.square().sum(-1) / 4).sum(1)  # Student's t, for objects seen wrongly
        likelihoods.append((weight * fits + prior).logsumexp(0))
    return torch.stack(likelihoods)
