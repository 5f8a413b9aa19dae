"""What every reader gives: each image's labels as its file states them, before any image is opened."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from rsar_builder.config.section import Split
from rsar_builder.geometry.boxes import Flags, Floats, Names

UNNAMED = "object"  # the class of boxes from a file that has no classes


class Shape(NamedTuple):
    class_name: str
    box: tuple[float, ...]
    """(x0, y0, x1, y1)."""
    outline: Sequence[float] = ()
    """x, y, x, y, … of a rotated box's four corners, or of a polygon."""
    difficult: bool = False
    origin: str | None = None
    """Only one of our own releases states this and the next."""
    expected_iou: float | None = None

    @classmethod
    def around(cls, class_name: str, outline: Sequence[float], difficult: bool = False) -> Self:
        """The shape whose box is the envelope of `outline`."""
        xs, ys = outline[::2], outline[1::2]
        return cls(class_name, (min(xs), min(ys), max(xs), max(ys)), outline, difficult)


@dataclass(slots=True)
class ImageLabels:
    file: Path
    image: str
    """The image's name or path, with or without a suffix."""
    shapes: list[Shape] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)
    """Where each box is that could not be read, and why."""
    error: str | None = None
    """Why the whole file could not be read."""
    other_name: str | None = None
    """A second name for the image, for when `image` is not there."""
    size: tuple[float, float] | None = None
    """The image's width and height, if the file states them."""
    split: Split | None = None
    in_shares: bool = False
    """Whether coordinates are shares of the image's width and height, not pixels."""

    @property
    def box_count(self) -> int:
        return len(self.shapes) + len(self.faults)

    @property
    def classes(self) -> Names:
        return np.array([shape.class_name for shape in self.shapes], object)

    @property
    def corners(self) -> Floats:
        """(N, 4, 2), for a format whose shapes all have four."""
        return np.array([shape.outline for shape in self.shapes], float).reshape(-1, 4, 2)

    @property
    def difficult(self) -> Flags:
        return np.array([shape.difficult for shape in self.shapes], bool)
