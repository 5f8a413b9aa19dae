"""Which windows of an image the network sees, in training and in labelling alike."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from rsar_builder.geometry.boxes import Floats, normalise
from rsar_builder.geometry.window import Window
from rsar_builder.images.info import ImageFile
from rsar_builder.images.scene import Pixels

_OVERLAP = 0.25  # of neighbouring tiles: more cuts fewer objects, and costs time
_LARGEST_WHOLE = 2  # in windows; a larger image would lose its small objects if it were shrunk to one
_CLOSEST_SEARCH = 2.0  # the search's time grows with the square of its zoom
# An object's longer extent as a share of a close-up: enough to measure, with room to turn.
_SMALLEST, _USUAL, _LARGEST = 0.35, 0.3, 0.6


@dataclass(frozen=True)
class Framing:
    pixels: int
    zoom: float | None
    """At which images are searched in close-ups. None: each image fills one window, as in the paper."""

    @classmethod
    def close_ups(cls, pixels: int, horizontal: Floats) -> Self:
        """Searches at the zoom that suits the median of these boxes (N, 4)."""
        median = float(np.median((horizontal[:, 2:] - horizontal[:, :2]).max(1)))
        return cls(pixels, min(_USUAL * pixels / median, _CLOSEST_SEARCH))

    def tiles(self, file: ImageFile) -> list[Window]:
        """Windows that cover the image. Close-ups do so again at a third of the zoom, for large objects."""
        if self.zoom is not None:
            return [*self._cover(file, self.zoom), *self._cover(file, self.zoom / 3)]
        side = max(file.width, file.height)
        return self._cover(file, self.pixels / side if side <= _LARGEST_WHOLE * self.pixels else 1.0)

    def around(self, file: ImageFile, horizontal: Floats) -> list[Window]:
        """The window in which each of an image's boxes (N, 4) is read."""
        centres = (horizontal[:, :2] + horizontal[:, 2:]) / 2
        sides = (horizontal[:, 2:] - horizontal[:, :2]).max(1)
        spans = np.clip(self.pixels / (self.zoom or 1.0), sides / _LARGEST, sides / _SMALLEST)
        windows = [
            Window.square(x, y, span, self.pixels) for (x, y), span in zip(centres, spans, strict=True)
        ]
        if self.zoom is None:
            tiles = self.tiles(file)
            bounds = np.array([tile.bounds for tile in tiles])
            for row, box in enumerate(horizontal):
                margins = np.minimum(box[:2] - bounds[:, :2], bounds[:, 2:] - box[2:]).min(1)
                if margins.max() >= 0 or len(tiles) == 1:
                    windows[row] = tiles[margins.argmax()]
        return windows

    def _cover(self, file: ImageFile, zoom: float) -> list[Window]:
        span = self.pixels / zoom

        def starts(length: int) -> list[float]:
            spare = round(length - span, 6)
            if spare <= 0:
                return [spare / 2]
            gaps = math.ceil(spare / span / (1 - _OVERLAP))
            return [spare * number / gaps for number in range(gaps + 1)]

        return [
            Window(x, y, self.pixels, self.pixels, zoom)
            for y in starts(file.height)
            for x in starts(file.width)
        ]


def mirror(pixels: Pixels, symmetry: int) -> Pixels:
    """One of a square's eight symmetries: bit 0 flips x, bit 1 flips y, and then bit 2 swaps them."""
    flipped = pixels[:: -1 if symmetry & 2 else 1, :: -1 if symmetry & 1 else 1]
    return flipped.T if symmetry & 4 else flipped


def mirror_boxes(boxes: Floats, side: int, symmetry: int, *, back: bool = False) -> Floats:
    """Where `mirror` takes boxes (N, 5) in a square of `side` pixels; `back` undoes it."""
    cx, cy, w, h, angle = boxes.T
    for bit in (4, 2, 1) if back else (1, 2, 4):
        match symmetry & bit:
            case 1:
                cx, angle = side - cx, -angle
            case 2:
                cy, angle = side - cy, -angle
            case 4:
                cx, cy, angle = cy, cx, math.pi / 2 - angle
    return normalise(np.stack([cx, cy, w, h, angle], 1))
