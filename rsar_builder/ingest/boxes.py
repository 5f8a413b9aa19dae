"""From shapes as a file has them to boxes in pixels: which are rotated, and which cannot be used."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Self

import cv2
import numpy as np

from rsar_builder.config.sources import Source
from rsar_builder.formats.records import ImageLabels, Shape
from rsar_builder.geometry.boxes import Floats, envelope, from_corners, is_axis_aligned
from rsar_builder.ingest.ledger import Refusal
from rsar_builder.workspace.sources import SourceBox

LEFT_OUT = "class left out"

# Under this share of tilted boxes, they are slips in a horizontal source and not proof of a rotated one.
_LEAST_TILTED_SHARE = 0.02
_NOMINAL_SIDE = 500  # pixels, to judge tilt in shares before the image's size is known
_MOST_SIZE = 3  # times the image's longer side
_MOST_CLASS_CHARACTERS = 200
_NOT_TEXT = re.compile("[\x00-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")
_DECIMALS = 6
_NOT_ROTATED = (None,) * 5


@dataclass(frozen=True)
class Rotation:
    """Which of a source's outlines are rotated boxes."""

    upright_too: bool
    """Whether people drew rotated boxes throughout, so that an upright one is theirs as well."""
    least_fill: float
    """The share of its rectangle that four corners must fill to be a box and not a polygon."""
    polygons: bool

    @classmethod
    def of(cls, labels: Sequence[ImageLabels], format_name: str, source: Source) -> Self:
        quads, polygons = [], 0
        for each in labels:
            for shape in each.shapes:
                if len(shape.outline) == 8:
                    quads.append(
                        [value * _NOMINAL_SIDE for value in shape.outline]
                        if each.in_shares
                        else shape.outline
                    )
                elif shape.outline:
                    polygons += 1
        with np.errstate(all="ignore"):
            parts = (from_corners(quads[start : start + 10_000]) for start in range(0, len(quads), 10_000))
            tilted = sum(int((~is_axis_aligned(part)).sum()) for part in parts)
        if source.polygons == "rotated":
            return cls(tilted + polygons > _LEAST_TILTED_SHARE * len(quads), 0, True)
        if polygons > len(quads):
            return cls(False, 0.97, False)
        # Corners in whole pixels leave a small box far from a true rectangle.
        return cls(tilted > _LEAST_TILTED_SHARE * len(quads), 0.8 if format_name == "coco" else 0, False)


def make_boxes(
    images: Sequence[tuple[ImageLabels, int, int]], classes: Mapping[str, str], rotation: Rotation
) -> list[list[SourceBox | Refusal]]:
    """For each image's labels, width and height: each shape's box, or why it is refused."""
    shapes = [shape for labels, _, _ in images for shape in labels.shapes]
    counts = [len(labels.shapes) for labels, _, _ in images]
    sizes = np.repeat(np.array([image[1:] for image in images], float).reshape(-1, 2), counts, 0)
    scales = np.where(np.repeat([labels.in_shares for labels, _, _ in images], counts)[:, None], sizes, 1)
    with np.errstate(all="ignore"):
        horizontal = np.array([shape.box for shape in shapes], float).reshape(-1, 4) * np.tile(scales, 2)
        rotated = _rotated(shapes, scales, rotation)
        enveloped = ~np.isnan(rotated[:, 0]) & np.array([shape.origin is None for shape in shapes], bool)
        horizontal[enveloped] = envelope(rotated[enveloped])
        reasons = _reasons(horizontal, rotated, sizes)
        rows = zip(shapes, horizontal.round(_DECIMALS).tolist(), rotated.tolist(), reasons, strict=True)
    made = (
        _box(shape, box, turned, reason, classes[shape.class_name]) for shape, box, turned, reason in rows
    )
    return [list(islice(made, count)) for count in counts]


def _rotated(shapes: Sequence[Shape], scales: Floats, rotation: Rotation) -> Floats:
    """(N, 5); NaN where a shape is horizontal."""
    rotated = np.full((len(shapes), 5), np.nan)
    rows = [
        row
        for row, shape in enumerate(shapes)
        if len(shape.outline) == 8 or (shape.outline and rotation.polygons)
    ]
    points = np.array([_four_corners(shapes[row].outline, scales[row]) for row in rows], float).reshape(
        -1, 4, 2
    )
    points *= scales[rows, None]
    boxes = from_corners(points)
    (x0, y0), (x1, y1) = (points[:, 2] - points[:, 0]).T, (points[:, 3] - points[:, 1]).T
    fills = np.abs(x0 * y1 - x1 * y0) / 2 >= rotation.least_fill * boxes[:, 2] * boxes[:, 3]
    released = np.array([shapes[row].origin is not None for row in rows], bool)
    kept = released | (fills & (rotation.upright_too | ~is_axis_aligned(boxes)))
    rotated[rows] = np.where(kept[:, None], boxes, np.nan)
    return rotated


def _four_corners(outline: Sequence[float], scale: Floats) -> Sequence[float]:
    if len(outline) == 8:
        return outline
    points = (np.reshape(outline, (-1, 2)) * scale).astype(np.float32)
    if not np.isfinite(points).all():
        return [math.nan] * 8
    return list((cv2.boxPoints(cv2.minAreaRect(points)) / scale).ravel())


def _reasons(horizontal: Floats, rotated: Floats, sizes: Floats) -> list[str]:
    low, high = horizontal[:, :2], horizontal[:, 2:]
    checks = {
        "empty box": (high - low <= 0).any(1) | (rotated[:, 3] < 1e-3),
        "box outside its image": ((high <= 0) | (low >= sizes)).any(1),
        "box far larger than its image": ~((high - low).max(1) <= _MOST_SIZE * sizes.max(1)),
        "box smaller than a pixel": (high - low < 0.999).all(1),
    }
    return list(np.select(list(checks.values()), list(checks), "").tolist())


def _box(shape: Shape, box: list[float], rotated: list[float], reason: str, name: str) -> SourceBox | Refusal:
    if not shape.class_name.strip() or len(name) > _MOST_CLASS_CHARACTERS or _NOT_TEXT.search(name):
        reason = "no usable class"
    elif not name:
        reason = LEFT_OUT
    if reason:
        return Refusal(reason, "{!r} from ({:g}, {:g}) to ({:g}, {:g})".format(shape.class_name[:40], *box))
    if math.isnan(rotated[0]):
        return SourceBox(tuple(box), _NOT_ROTATED, name, None, None, shape.difficult)
    return SourceBox(
        tuple(box), tuple(rotated), name, shape.origin or "source", shape.expected_iou, shape.difficult
    )
