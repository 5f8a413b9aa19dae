"""The images and boxes of a release, as every format's writer is given them."""

from collections.abc import Iterator
from dataclasses import dataclass, fields
from typing import Self, TypeAlias

import numpy as np

from rsar_builder.config.section import SPLITS, Split
from rsar_builder.geometry.boxes import Flags, Floats, Integers, Names, corners
from rsar_builder.images.info import Georeference, Stretch

Files: TypeAlias = Iterator[tuple[str, bytes]]
"""What a writer yields: each file's path within the release, and its bytes."""

DECIMALS = 2  # of a pixel, in every format that holds text


@dataclass(frozen=True, slots=True)
class ReleasedImage:
    stem: str
    split: Split
    suffix: str
    width: int
    height: int
    source: str = ""
    source_file: str = ""
    tile_of: str | None = None
    """The stem of the scene that it was cut from."""
    x: int = 0
    y: int = 0
    """Where its top-left corner lies in that scene."""
    stretch: Stretch | None = None
    """How the source's values map to 8 bits; None for an ordinary 8-bit image."""
    georeference: Georeference | None = None

    @property
    def path(self) -> str:
        return f"{self.split}/images/{self.stem}{self.suffix}"


@dataclass(frozen=True)
class ReleasedBoxes:
    """N boxes in the pixels of their released images, ordered by image."""

    image: Integers
    """Each box's place in `Contents.images`."""
    object_id: Integers
    """The same in every tile that shows the object."""
    classes: Names
    origin: Names
    """`pseudo_label`, `source`, `accepted`, `adjusted` or `added`."""
    difficult: Flags
    ambiguous: Flags
    cut: Flags
    """Whether a tile's edge hides part of it."""
    expected_iou: Floats
    """NaN but for pseudo-labels."""
    horizontal: Floats
    """(N, 4): the source's box."""
    boxes: Floats
    """(N, 5)."""

    def __len__(self) -> int:
        return len(self.image)

    def __getitem__(self, rows: Flags | Integers | slice) -> Self:
        return type(self)(*(getattr(self, field.name)[rows] for field in fields(self)))

    def corners(self) -> Floats:
        """(N, 8), rounded as they are written."""
        # Adding zero turns a rounded −0.0 into 0.0.
        return corners(self.boxes).reshape(-1, 8).round(DECIMALS) + 0.0


@dataclass(frozen=True)
class Contents:
    images: list[ReleasedImage]
    boxes: ReleasedBoxes

    def by_image(self) -> Iterator[tuple[ReleasedImage, slice]]:
        """Every image, with or without boxes, and its rows of `boxes`."""
        edges = np.searchsorted(self.boxes.image, np.arange(len(self.images) + 1)).tolist()
        return zip(self.images, map(slice, edges, edges[1:]), strict=True)

    def splits(self) -> list[Split]:
        """Those that have images."""
        used = {image.split for image in self.images}
        return [split for split in SPLITS if split in used]

    def of_boxes(self, attribute: str) -> Names:
        """For each box, that attribute of its image."""
        return np.array([getattr(image, attribute) for image in self.images], object)[self.boxes.image]
