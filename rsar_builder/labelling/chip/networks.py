"""The chip engine's two networks. Each looks at V views of a chip and gives a pose for every view."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import cast

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.fusion import fuse_conv_bn_eval

from rsar_builder.labelling.chip.augment import Lighting
from rsar_builder.labelling.chip.chips import VIEW_PIXELS, disc, sample_views
from rsar_builder.labelling.pose import tilt, turn
from rsar_builder.labelling.ucr import AngleCoder

_WIDTHS = (16, 32, 32, 64, 64, 96)
_HIDDEN = 128
_HEADING_SIDE = 1.2  # of the first pass's view, in diagonals
_ALONG_SIDES = (1.4, 2.0)  # of the second pass's view, in the box's own w and h
_LEAST_WIDTH = 0.02  # of a box to look along, in diagonals: a chip shows nothing thinner
_STEP = 0.3  # scales the second pass's outputs, which are small changes


class Network(nn.Module):
    def __init__(self, last_stride: int, outputs: int, *, pooled: bool) -> None:
        super().__init__()
        layers: list[nn.Module] = []
        side, before = VIEW_PIXELS, 1
        for width, stride in zip(_WIDTHS, (2, 2, 1, 2, 1, last_stride), strict=True):
            # An even kernel keeps the first layer's outputs centred on the view.
            convolution = nn.Conv2d(before, width, 4 if before == 1 else 3, stride, 1)
            layers.append(nn.Sequential(convolution, nn.Identity(), nn.ReLU(inplace=True)))
            side, before = math.ceil(side / stride), width
        self.pooled, self.low_precision = pooled, False
        self.features = nn.Sequential(*layers)
        self.hidden = nn.Linear(before if pooled else before * side * side, _HIDDEN)
        self.last = nn.Linear(_HIDDEN, outputs)
        with torch.no_grad():
            self.last.weight *= 0.1
            self.last.bias.zero_()

    @contextmanager
    def batch_normalised(self) -> Iterator[None]:
        """Random weights need batch norm to learn. It is folded into the convolutions at the block's end."""
        layers = cast("list[nn.Sequential]", list(self.features))
        for layer, width in zip(layers, _WIDTHS, strict=True):
            layer[1] = nn.BatchNorm2d(width, device=self.last.weight.device)
        yield
        for layer in layers:
            convolution, norm, _ = layer.eval()
            folded = fuse_conv_bn_eval(cast("nn.Conv2d", convolution), cast("nn.BatchNorm2d", norm))
            layer[0], layer[1] = folded, nn.Identity()

    def forward(
        self,
        views: Tensor,
        lighting: Lighting | None,
        inside: Tensor | None = None,
        context: Tensor | float = 0,
    ) -> Tensor:
        """Outputs (N, V, C) for views (N, V, rows, columns), each standardised over the pixels `inside`."""
        pixels = (lighting(views) if lighting else views).flatten(2)
        if inside is not None:
            pixels = pixels.sub_(pixels @ (inside.view(-1, 1) / inside.sum())).mul_(inside.flatten())
        pixels = functional.layer_norm(pixels, pixels.shape[2:], eps=1e-4)
        images = pixels.view(-1, VIEW_PIXELS, VIEW_PIXELS, 1).permute(0, 3, 1, 2)
        with torch.autocast(views.device.type, torch.bfloat16, self.low_precision, cache_enabled=False):
            features = self.features(images).permute(0, 2, 3, 1)
            hidden = self.hidden(features.mean((1, 2)) if self.pooled else features.flatten(1))
        outputs: Tensor = self.last((hidden.float().view(*views.shape[:2], -1) + context).relu())
        return outputs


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


class HeadingNetwork(Network):
    """The first pass. It sees a disc, so that neither a turn nor the box's shape gives anything away."""

    def __init__(self, coder: AngleCoder) -> None:
        super().__init__(1, 3 + coder.dimensions, pooled=True)
        self.coder = coder
        with torch.no_grad():
            self.last.bias[:2] = -1
            self.last.weight[3:] *= 10

    def look(
        self, chips: Tensor, rotation: Tensor, mirror: Tensor, zoom: Tensor, lighting: Lighting | None = None
    ) -> Headings:
        """Views turned by `rotation` (N, V), then flipped where `mirror` is −1, and `zoom` times as wide."""
        side = _HEADING_SIDE * zoom
        size = torch.stack([side, side * mirror], -1)
        centre = torch.zeros_like(size)
        outputs = self(sample_views(chips, centre, size, -rotation), lighting, disc(chips.device))
        m = self.coder.constrain(outputs[..., 3:])
        angles = self.coder.decode(m)
        columns = [centre, outputs[..., :2] + side.log()[..., None], (mirror * angles - rotation)[..., None]]
        return Headings(torch.cat(columns, -1), angles, m, outputs[..., 2])


class AlongNetwork(Network):
    """The second pass. It sees a box stretched into a square, and says how the object differs from it."""

    def __init__(self) -> None:
        super().__init__(2, 8, pooled=False)
        self.context = nn.Linear(8, _HIDDEN, bias=False)
        nn.init.zeros_(self.context.weight)

    @torch.no_grad()
    def widen_spread(self, factor: float) -> None:
        self.last.bias[5:] += math.log(factor)

    def look(
        self,
        chips: Tensor,
        crops: Tensor,
        signs: Tensor,
        log_diagonal: Tensor | None,
        lighting: Lighting | None = None,
    ) -> tuple[Tensor, Tensor]:
        """Views along the poses `crops` (N, V, 5), mirrored on the axes where `signs` (N, V, 2) is −1.

        `log_diagonal` (N,) is the chips' scale in pixels; without it the network sees the views alone.
        Returns poses (N, V, 5), and the log standard deviations (N, V, 3) of their log w, log h and θ.
        """
        size = crops[..., 2:4].exp().clamp(min=_LEAST_WIDTH)
        w, h = size.unbind(-1)
        shown = torch.stack([w * _ALONG_SIDES[0], h * _ALONG_SIDES[1]], -1)
        mirror = signs[..., 0] * signs[..., 1]
        context = 0 if log_diagonal is None else self.context(_describe(crops, mirror, log_diagonal))
        outputs = self(
            sample_views(chips, crops[..., :2], shown * signs, crops[..., 4]), lighting, context=context
        )
        change = outputs[..., :5] * _STEP
        centre = crops[..., :2] + turn(change[..., :2] * signs * size, crops[..., 4])
        # Stretching the view multiplies every angle in it by w / h.
        angle = crops[..., 4] + change[..., 4] * mirror * h / w
        poses = torch.cat([centre, size.log() + change[..., 2:4], angle[..., None]], -1)
        return poses, torch.cat(
            [outputs[..., 5:7] - 2.5, outputs[..., 7:] - 1.5 + (h / w).log()[..., None]], -1
        )


def _describe(crops: Tensor, mirror: Tensor, log_diagonal: Tensor) -> Tensor:
    """What stretching hides (N, V, 8): heading, aspect ratio and size in pixels.

    Sidelobes lie along the image's axes and people's margins are in pixels, so both bear on the box.
    """
    _, _, log_w, log_h, angle = crops.unbind(-1)
    off_axis = (8 * tilt(angle) * mirror).tanh()
    headings = [(4 * angle).sin() * mirror, (4 * angle).cos(), (2 * angle).sin() * mirror, (2 * angle).cos()]
    length = (log_w + log_diagonal[:, None] - math.log(36)).clamp(-2, 3)
    return 3 * torch.stack([*headings, off_axis, off_axis.abs(), log_w - log_h - 1, length], -1)
