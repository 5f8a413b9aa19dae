"""UCR for mmrotate. Name this module in a config's `custom_imports` to get:

- `UCRCoder`, an angle coder;
- `UCRH2RBoxV2Head` and `UCRFCOSHead`, which add its unit-circle loss and invalid region to mmrotate's heads;
- `PortableRotatedIoULoss`, since mmrotate's own runs on CUDA only.
"""

from typing import Any

import torch
from mmcv.ops import diff_iou_rotated
from mmrotate.models.dense_heads import H2RBoxV2Head, RotatedFCOSHead
from mmrotate.registry import MODELS, TASK_UTILS
from torch import Tensor, nn

from rsar_builder.labelling.extents import log_extents
from rsar_builder.labelling.symmetry import angle_loss, symmetry_losses
from rsar_builder.labelling.ucr import AngleCoder

_VIEWS = 3  # original, rotated and flipped
_TINY = 1e-6


@TASK_UTILS.register_module()
class UCRCoder:
    """`AngleCoder`, with its arguments, in the shapes of mmrotate's angle coders. Angles are `le90`."""

    def __init__(self, **settings: Any) -> None:
        self.coder = AngleCoder(**settings)
        self.encode_size = self.coder.dimensions

    def encode(self, angle_targets: Tensor) -> Tensor:
        return self.coder.encode(angle_targets[..., 0])

    def decode(self, angle_preds: Tensor, keepdim: bool = False) -> Tensor:
        angle = self.coder.decode(angle_preds)
        return angle[..., None] if keepdim else angle


def flatten(levels: list[Tensor]) -> Tensor:
    """A head's maps (B, C, H, W) as one row (C,) for each point, in the order of its targets."""
    return torch.cat([level.movedim(1, -1).flatten(0, 2) for level in levels])


class _UnitCycle:
    """What UCR adds to a head of the FCOS family. mmrotate computes every other loss."""

    angle_coder: UCRCoder
    num_classes: int

    def get_targets(self, points: list[Tensor], batch_gt_instances: list[Any]) -> Any:
        # `loss_by_feat` calls this and keeps the result to itself, so note which points are on objects.
        self._targets = super().get_targets(points, batch_gt_instances)  # type: ignore[misc]
        self._positive = (torch.cat(self._targets[0]) < self.num_classes).nonzero()[:, 0]
        return self._targets

    def loss_by_feat(
        self,
        cls_scores: list[Tensor],
        bbox_preds: list[Tensor],
        angle_preds: list[Tensor],
        centernesses: list[Tensor],
        *truth: Any,
        **named: Any,
    ) -> dict[str, Tensor]:
        coder = self.angle_coder.coder
        points = [coder.constrain(level.float().movedim(1, -1)).movedim(-1, 1) for level in angle_preds]
        valid = [coder.is_valid(level.movedim(1, -1))[:, None] for level in points]
        self._m = flatten(points)
        losses: dict[str, Tensor] = super().loss_by_feat(  # type: ignore[misc]
            cls_scores,
            [torch.where(keep, level, level.detach()) for level, keep in zip(bbox_preds, valid, strict=True)],
            [level * keep for level, keep in zip(points, valid, strict=True)],
            centernesses,
            *truth,
            **named,
        )
        drift = coder.unit_circle_loss(self._m[self._positive])
        return losses | {"loss_unit_circle": coder.unit_circle_weight * drift.sum() / max(len(drift), 1)}


@MODELS.register_module()
class UCRFCOSHead(_UnitCycle, RotatedFCOSHead):  # type: ignore[misc]
    """Fully supervised rotated FCOS. Takes `RotatedFCOSHead`'s arguments, with a `UCRCoder`."""


@MODELS.register_module()
class UCRH2RBoxV2Head(_UnitCycle, H2RBoxV2Head):  # type: ignore[misc]
    """H2RBox-v2. Takes `H2RBoxV2Head`'s arguments, with a `UCRCoder`.

    The ground-truth instances may have three more fields, a value for each box:

    - `q`: its drawing style, as in `extents`. Without it boxes are envelopes, as in the paper.
    - `headless`: it teaches no angle.
    - `rotated`: it is a true rotated box, and teaches its angle directly.
    """

    def loss_by_feat(self, *arguments: Any, **named: Any) -> dict[str, Tensor]:
        losses = super().loss_by_feat(*arguments, **named)
        m = self._m[self._positive]
        taught = (self._field("rotated") & ~self._field("headless"))[self._object]
        taught &= self.angle_coder.coder.is_valid(m)
        error = self.angle_coder.decode(m) - torch.cat(self._targets[2])[self._positive, 0]
        return losses | {"loss_angle": (taught * angle_loss(error)).sum() / max(len(m), 1)}

    def get_targets(self, points: list[Tensor], batch_gt_instances: list[Any]) -> Any:
        targets = super().get_targets(points, batch_gt_instances)
        self._originals = batch_gt_instances[: len(batch_gt_instances) // _VIEWS]
        # The detector numbers objects from 1, and adds 0.2, 0.4 or 0.6 for the view.
        numbers = torch.cat(targets[3])[self._positive]
        self._object, self._view = numbers.long() - 1, (numbers.frac() * 5).round().long() - 1
        return targets

    def _field(self, name: str, default: bool | float = False) -> Tensor:
        """An optional field of every object in the batch."""
        return torch.cat(
            [
                each.get(name, torch.full((len(each),), default, device=self._m.device))
                for each in self._originals
            ]
        )

    def nested_projection(self, pred: Tensor, target: Tensor) -> tuple[Tensor, Tensor]:
        """The box that the source would draw around each prediction, and the box that it drew."""
        log_size, tilt = pred[:, 2:4].clamp(min=_TINY).log(), pred[:, 4] - target[:, 4]
        half = log_extents(log_size, tilt, self._field("q", 1.0)[self._object]).exp() / 2
        drawn = super().nested_projection(pred, target)[1]
        return torch.cat([pred[:, :2] - half, pred[:, :2] + half], 1), drawn

    def loss_symmetry_ss(
        self,
        original: Tensor,
        rotated: Tensor,
        flipped: Tensor,
        original_target: Tensor,
        rotated_target: Tensor,
        agnostic: Tensor | None,
    ) -> Tensor:
        """Stands in for the config's loss of this name, whose two weights it keeps.

        It is given the objects that have points in all three views. One with no valid point in a view has
        no angle there, and is left out.
        """
        headless = self._field("headless")
        valid = self.angle_coder.coder.is_valid(self._m[self._positive])
        counts = original.new_zeros(len(headless), _VIEWS, 2)
        each_point = torch.stack([torch.ones_like(valid), valid], 1).to(counts.dtype)
        seen, angled = (
            counts.index_put((self._object, self._view), each_point, accumulate=True).all(1).unbind(1)
        )
        teaches = (angled & ~headless)[seen]
        if agnostic is not None:
            teaches &= ~agnostic
        turning, flipping = symmetry_losses(original, rotated, flipped, rotated_target - original_target)
        given = self._modules["loss_symmetry_ss"]
        loss: Tensor = given.loss_rot.loss_weight * turning + given.loss_flp.loss_weight * flipping
        return (loss * teaches).sum() / max(len(loss), 1)


@MODELS.register_module()
class PortableRotatedIoULoss(nn.Module):
    """−log IoU of rotated boxes: `RotatedIoULoss`, with its one CUDA operator, a sort, done in torch."""

    def forward(self, pred: Tensor, target: Tensor, weight: Tensor, avg_factor: Tensor | float) -> Tensor:
        first, second = (diff_iou_rotated.box2corners(boxes[None].float()) for boxes in (pred, target))
        vertices, real = diff_iou_rotated.build_vertices(
            first,
            second,
            *diff_iou_rotated.box_in_box(first, second),
            *diff_iou_rotated.box_intersection(first, second),
        )
        vertices, real = vertices[0], real[0, ..., None]
        vertices = (vertices - (vertices * real).sum(1, True) / real.sum(1, True).clamp(min=1)) * real
        bearing = torch.atan2(*vertices.detach().flip(-1).unbind(-1))[..., None]
        order = bearing.masked_fill(~real, torch.inf).argsort(1)
        ring = vertices.take_along_dim(order, 1)
        # Unused places repeat the first vertex, which closes the ring and adds no area.
        x, y = torch.where(real.take_along_dim(order, 1), ring, ring[:, :1]).unbind(-1)
        shared = (x * y.roll(-1, 1) - y * x.roll(-1, 1)).sum(1) / 2
        iou = shared / (pred[:, 2:4].prod(1) + target[:, 2:4].prod(1) - shared)
        return -(iou.clamp(min=_TINY).log() * weight).sum() / avg_factor
