"""The page's numbers. An object that several tiles show counts once, except in the table of splits."""

from collections import Counter, defaultdict
from dataclasses import dataclass

import numpy as np

from rsar_builder.formats.contents import Contents, ReleasedBoxes
from rsar_builder.geometry.boxes import Flags, Floats, Integers
from rsar_builder.report.facts import Facts
from rsar_builder.workspace.funnel import Loss
from rsar_builder.workspace.inventory import PEOPLES_ORIGINS, PSEUDO_LABEL

_MOST_CLASSES = 24  # rows of charts; the rarest classes beyond them share one
_BINS = 36


@dataclass(frozen=True)
class Axis:
    title: str
    low: float
    high: float
    ticks: dict[float, str]
    logarithmic: bool = False

    def place(self, values: Floats | float) -> Floats:
        """From 0 to 1 along the axis. What lies beyond an end counts at that end."""
        scale = np.log if self.logarithmic else np.asarray
        span = scale(self.high) - scale(self.low)
        return np.asarray((scale(np.clip(values, self.low, self.high)) - scale(self.low)) / span)


AREA = Axis("area in px²", 10, 1e5, {10: "10", 100: "100", 1e3: "1k", 1e4: "10k"}, True)
# Half a bin off, so that upright boxes fall in the middle of one.
ANGLE = Axis("angle, clockwise", -92.5, 87.5, {-90: "−90°", -45: "−45°", 0: "0°", 45: "45°", 87.5: "90°"})
ASPECT = Axis("aspect ratio", 1, 16, {1: "1", 2: "2", 4: "4", 8: "8", 16: "16"}, True)
EXPECTED_IOU = Axis("expected IoU", 0, 1, {0: "0", 0.25: "0.25", 0.5: "0.5", 0.75: "0.75", 1: "1"})


@dataclass(frozen=True)
class Histogram:
    axis: Axis
    counts: list[int]
    median: float

    @classmethod
    def of(cls, values: Floats, axis: Axis, bins: int = _BINS) -> "Histogram | None":
        known = values[np.isfinite(values)]
        if not len(known):
            return None
        return cls(axis, np.histogram(axis.place(known), bins, (0, 1))[0].tolist(), float(np.median(known)))


@dataclass(frozen=True)
class ClassRow:
    name: str
    boxes: int
    area: Histogram | None
    angle: Histogram | None
    aspect: Histogram | None


@dataclass(frozen=True)
class GroupRow:
    """A source or a split."""

    name: str
    images: int
    boxes: int
    by_people: int
    unreviewed: int


@dataclass(frozen=True)
class Funnel:
    found: Loss
    losses: list[Loss]
    added_boxes: int
    kept: Loss


def rows_by_class(classes: list[str], objects: ReleasedBoxes) -> dict[str, Integers]:
    """The rows of each class that has any, in the dataset's order."""
    counts = Counter(objects.classes.tolist())
    named = {name for name, _ in counts.most_common(_MOST_CLASSES - (len(counts) > _MOST_CLASSES))}
    rows = {name: np.flatnonzero(objects.classes == name) for name in classes if name in named}
    if others := len(counts) - len(named):
        rows[f"{others:,} other classes"] = np.flatnonzero([name not in named for name in objects.classes])
    return rows


def class_row(name: str, boxes: Floats) -> ClassRow:
    width, height, degrees = boxes[:, 2], boxes[:, 3], np.degrees(boxes[:, 4])
    return ClassRow(
        name,
        len(boxes),
        Histogram.of(width * height, AREA),
        Histogram.of((degrees - ANGLE.low) % 180 + ANGLE.low, ANGLE),
        Histogram.of(width / np.maximum(height, 1e-6), ASPECT),
    )


def source_rows(contents: Contents, once: Flags) -> list[GroupRow]:
    scenes = Counter(
        source for source, _ in {(each.source, each.tile_of or each.stem) for each in contents.images}
    )
    sources = contents.of_boxes("source")
    return [_group(name, scenes[name], contents.boxes, once & (sources == name)) for name in sorted(scenes)]


def split_rows(contents: Contents) -> list[GroupRow]:
    images, splits = Counter(image.split for image in contents.images), contents.of_boxes("split")
    return [_group(name, images[name], contents.boxes, splits == name) for name in contents.splits()]


def funnel(facts: Facts, sources: list[GroupRow]) -> Funnel:
    lost: dict[str, Counter[str]] = defaultdict(Counter)
    for loss in facts.losses:
        lost[loss.reason].update(images=loss.images, boxes=loss.boxes)
    losses = [Loss(reason, count["images"], count["boxes"]) for reason, count in lost.items()]
    losses.sort(key=lambda loss: (-loss.images, -loss.boxes, loss.reason))
    kept = Loss("", sum(row.images for row in sources), sum(row.boxes for row in sources))
    images, boxes = sum(loss.images for loss in losses), sum(loss.boxes for loss in losses)
    return Funnel(
        Loss("", kept.images + images, kept.boxes + boxes - facts.added_boxes),
        losses,
        facts.added_boxes,
        kept,
    )


def _group(name: str, images: int, boxes: ReleasedBoxes, rows: Flags) -> GroupRow:
    origins = Counter(boxes.origin[rows].tolist())
    by_people = sum(origins[origin] for origin in PEOPLES_ORIGINS)
    return GroupRow(name, images, origins.total(), by_people, origins[PSEUDO_LABEL])
