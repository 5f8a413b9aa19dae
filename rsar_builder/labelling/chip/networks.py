"""The chip engine's two networks. Each looks at V views of a chip and gives a pose for every view."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from rsar_builder.labelling.chip.chips import VIEW_PIXELS, pixel_centres, sample_views
from rsar_builder.labelling.pose import turn
from rsar_builder.labelling.ucr import AngleCoder

_WIDTHS = (16, 32, 32, 64, 64, 96)
_HIDDEN = 128
_HEADING_SIDE = 1.2  # of the first pass's view, in diagonals
_ALONG_SIDES = (1.4, 2.0)  # of the second pass's view, in the box's own w and h
_LEAST_WIDTH = 0.02  # of a box to look along, in diagonals: a chip shows nothing thinner
_STEP = 0.3  # scales the second pass's outputs, which are small changes


class _Network(nn.Module):
    def __init__(self, last_stride: int, outputs: int, *, pooled: bool) -> None:
        super().__init__()
        layers: list[nn.Module] = []
        side, before = VIEW_PIXELS, 1
        for width, stride in zip(_WIDTHS, (2, 2, 1, 2, 1, last_stride), strict=True):
            # An even kernel keeps the first layer's outputs centred on the view.
            convolution = nn.Conv2d(before, width, 4 if before == 1 else 3, stride, 1, bias=False)
            layers += [convolution, nn.BatchNorm2d(width), nn.ReLU(inplace=True)]
            side, before = math.ceil(side / stride), width
        self.pooled, self.low_precision = pooled, False
        self.features = nn.Sequential(*layers)
        self.hidden = nn.Linear(before if pooled else before * side * side, _HIDDEN)
        self.last = nn.Linear(_HIDDEN, outputs)
        with torch.no_grad():
            self.last.weight *= 0.1
            self.last.bias.zero_()

    def forward(self, views: Tensor, gamma: Tensor | None, inside: Tensor | None = None) -> Tensor:
        """Outputs (N, V, C) for views (N, V, rows, columns), each standardised over the pixels `inside`."""
        if gamma is not None:
            views = (views.add(1).log_() * gamma[..., None, None]).exp_()
        if inside is None:
            views = views - views.mean((2, 3), keepdim=True)
        else:
            views = (views - (views * (inside / inside.sum())).sum((2, 3), keepdim=True)) * inside
        views = views * (views.square().mean((2, 3), keepdim=True) + 1e-4).rsqrt()
        images = views.view(-1, VIEW_PIXELS, VIEW_PIXELS, 1).permute(0, 3, 1, 2)
        with torch.autocast(views.device.type, torch.bfloat16, self.low_precision, cache_enabled=False):
            features = self.features(images)
            hidden = self.hidden(
                features.mean((2, 3)) if self.pooled else features.permute(0, 2, 3, 1).flatten(1)
            )
        outputs: Tensor = self.last(hidden.float().relu())
        return outputs.view(*views.shape[:2], -1)


@dataclass(frozen=True)
class Headings:
    poses: Tensor
    """(N, V, 5), turned back into the image's frame."""
    angles: Tensor
    """(N, V), each in its own view's frame."""
    m: Tensor
    """(N, V, n): the angle coder's points."""
    roundness: Tensor
    """(N, V): the logit of the object's being round. Only the starting model's is trained."""


class HeadingNetwork(_Network):
    """The first pass. It sees a disc, so that neither a turn nor the box's aspect ratio gives anything away."""

    def __init__(self, coder: AngleCoder) -> None:
        super().__init__(1, 3 + coder.dimensions, pooled=True)
        self.coder = coder
        with torch.no_grad():
            self.last.bias[:2] = -1
            self.last.weight[3:] *= 10

    def look(
        self, chips: Tensor, rotation: Tensor, mirror: Tensor, zoom: Tensor, gamma: Tensor | None = None
    ) -> Headings:
        """Views turned by `rotation` (N, V), then flipped where `mirror` is −1, and `zoom` times as wide."""
        side = _HEADING_SIDE * zoom
        size = torch.stack([side, side * mirror], -1)
        centre = torch.zeros_like(size)
        disc = (pixel_centres(chips.device).norm(dim=-1) <= 1).float()
        outputs = self(sample_views(chips, centre, size, -rotation), gamma, disc)
        m = self.coder.constrain(outputs[..., 3:])
        angles = self.coder.decode(m)
        columns = [centre, outputs[..., :2] + side.log()[..., None], (mirror * angles - rotation)[..., None]]
        return Headings(torch.cat(columns, -1), angles, m, outputs[..., 2])


class AlongNetwork(_Network):
    """The second pass. It sees a box stretched into a square, and says how the object differs from it."""

    def __init__(self) -> None:
        super().__init__(2, 8, pooled=False)

    def look(
        self, chips: Tensor, crops: Tensor, signs: Tensor, gamma: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        """Views along the poses `crops` (N, V, 5), mirrored on the axes where `signs` (N, V, 2) is −1.

        Returns poses (N, V, 5), and the log standard deviations (N, V, 3) of their log w, log h and θ.
        """
        size = crops[..., 2:4].exp().clamp(min=_LEAST_WIDTH)
        w, h = size.unbind(-1)
        shown = torch.stack([w * _ALONG_SIDES[0], h * _ALONG_SIDES[1]], -1)
        outputs = self(sample_views(chips, crops[..., :2], shown * signs, crops[..., 4]), gamma)
        change = outputs[..., :5] * _STEP
        centre = crops[..., :2] + turn(change[..., :2] * signs * size, crops[..., 4])
        # Stretching the view multiplies every angle in it by w / h.
        angle = crops[..., 4] + change[..., 4] * signs[..., 0] * signs[..., 1] * h / w
        poses = torch.cat([centre, size.log() + change[..., 2:4], angle[..., None]], -1)
        return poses, torch.cat(
            [outputs[..., 5:7] - 2.5, outputs[..., 7:] - 1.5 + (h / w).log()[..., None]], -1
        )
