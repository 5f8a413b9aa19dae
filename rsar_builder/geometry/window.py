"""A window on an image: the one transform behind chips, tiles and review cells."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from rsar_builder.geometry.boxes import Floats, normalise


@dataclass(frozen=True, slots=True)
class Window:
    """An upright view of `columns` × `rows` pixels, which may reach past the image's edge.

    Its top-left corner lies at (`x`, `y`) in the image, and one image pixel is `zoom` of its own.
    """

    x: float
    y: float
    columns: int
    rows: int
    zoom: float = 1.0

    @classmethod
    def square(cls, cx: float, cy: float, side: float, pixels: int) -> Self:
        """The square of `side` image pixels around a centre, drawn `pixels` wide."""
        return cls(cx - side / 2, cy - side / 2, pixels, pixels, pixels / side)

    @property
    def bounds(self) -> tuple[float, float, float, float]:
        """The horizontal box that the window shows, in the image."""
        return self.x, self.y, self.x + self.columns / self.zoom, self.y + self.rows / self.zoom

    def points_in_window(self, points: ArrayLike) -> Floats:
        return np.asarray(np.subtract(points, (self.x, self.y)) * self.zoom, float)

    def points_in_image(self, points: ArrayLike) -> Floats:
        return np.asarray(np.divide(points, self.zoom) + np.array([self.x, self.y]), float)

    def boxes_in_window(self, boxes: ArrayLike) -> Floats:
        rows = normalise(boxes)
        return np.column_stack([self.points_in_window(rows[:, :2]), rows[:, 2:4] * self.zoom, rows[:, 4]])

    def boxes_in_image(self, boxes: ArrayLike) -> Floats:
        rows = normalise(boxes)
        return np.column_stack([self.points_in_image(rows[:, :2]), rows[:, 2:4] / self.zoom, rows[:, 4]])
