"""A pair of images that show the same pixels, and how one lies on the other.

An **orientation** is one of the eight ways to flip and quarter-turn an image, as three bits applied in
this order: 4 swaps x and y, 1 mirrors x, 2 mirrors y.
"""

from dataclasses import dataclass
from typing import Any, Literal, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

Box: TypeAlias = tuple[int, int, int, int]
Clue: TypeAlias = Literal["outline", "landmarks", "georeference"]

NARROWEST_MATCH = 16  # pixels: fewer can agree by chance
ORIENTATION_NAMES = (
    "",
    "flipped left to right",
    "flipped top to bottom",
    "turned by a half",
    "flipped about a diagonal",
    "turned by a quarter",
    "turned by a quarter",
    "flipped about a diagonal",
)


@dataclass(frozen=True, slots=True)
class Match:
    first: int
    second: int
    clue: Clue
    """What suggested the pair."""
    orientation: int
    """What makes the second's pixels lie as the first's do."""
    first_box: Box
    """The shared part (x0, y0, x1, y1) of the first image."""
    second_box: Box

    @property
    def kind(self) -> Literal["copy", "overlap"]:
        return "copy" if self.clue == "outline" else "overlap"

    def reversed(self) -> Self:
        back = invert(self.orientation)
        return type(self)(self.second, self.first, self.clue, back, self.second_box, self.first_box)

    def points_in_first(self, points: NDArray[Any]) -> NDArray[np.float64]:
        """Where points (..., 2) of the second image lie in the first."""
        (low, high), (start, stop) = np.reshape([self.second_box, self.first_box], (2, 2, 2))
        shares = (points - low) / (high - low)
        if self.orientation & 4:
            shares = shares[..., ::-1]
        shares = np.where([self.orientation & 1, self.orientation & 2], 1 - shares, shares)
        return np.asarray(start + shares * (stop - start), float)


def orient(pixels: NDArray[Any], orientation: int) -> NDArray[Any]:
    turned = pixels.swapaxes(0, 1) if orientation & 4 else pixels
    return np.ascontiguousarray(turned[:: -1 if orientation & 2 else 1, :: -1 if orientation & 1 else 1])


def compose(earlier: int, later: int) -> int:
    """The orientation that does the work of both."""
    if later & 4:
        earlier = earlier & 4 | (earlier & 1) << 1 | (earlier & 2) >> 1
    return earlier ^ later


def invert(orientation: int) -> int:
    return next(back for back in range(8) if compose(orientation, back) == 0)
