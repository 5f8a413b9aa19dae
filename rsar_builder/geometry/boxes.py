"""The one geometry.

Coordinates are continuous pixels with y down: pixel (i, j) covers [i, i + 1) × [j, j + 1).

A **rotated box** is (cx, cy, w, h, θ) with w ≥ h and θ ∈ [−π/2, π/2) in radians, clockwise on
screen. Its long side points along (cos θ, sin θ):

    0 ───────────> x        corner = (cx, cy) ± w/2 · (cos θ, sin θ) ± h/2 · (−sin θ, cos θ)
    │   ╲  θ
    │    ╲  long side       mmrotate's `le90` is the same. detectron2 and torchvision use
    v y   ╲                 counter-clockwise degrees; Label Studio turns about a corner.

A **horizontal box** is (x0, y0, x1, y1). Functions take and return arrays of N boxes.
"""

from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats: TypeAlias = NDArray[np.float64]
Integers: TypeAlias = NDArray[np.int64]
Flags: TypeAlias = NDArray[np.bool_]
Names: TypeAlias = NDArray[np.object_]

_CORNER_SIGNS = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]]) / 2


def wrap(angle: ArrayLike) -> Floats:
    """The same heading in [−π/2, π/2)."""
    wrapped = (np.asarray(angle, float) + np.pi / 2) % np.pi - np.pi / 2
    # The remainder of a tiny negative number rounds up to π itself.
    return np.where(wrapped >= np.pi / 2, -np.pi / 2, wrapped)


def normalise(boxes: ArrayLike) -> Floats:
    """The same rectangles (N, 5) with w ≥ h and θ in range."""
    cx, cy, w, h, angle = np.asarray(boxes, float).reshape(-1, 5).T
    return np.stack([cx, cy, np.maximum(w, h), np.minimum(w, h), wrap(angle + (h > w) * np.pi / 2)], 1)


def turn(points: Floats, angle: ArrayLike) -> Floats:
    """`points` (..., 2) turned clockwise about the origin; `angle` broadcasts against (...)."""
    cos, sin = np.cos(angle), np.sin(angle)
    x, y = points[..., 0], points[..., 1]
    return np.stack([x * cos - y * sin, x * sin + y * cos], -1)


def corners(boxes: ArrayLike) -> Floats:
    """Corners (N, 4, 2), clockwise on screen from the one that is top left when θ = 0."""
    rows = np.asarray(boxes, float).reshape(-1, 1, 5)
    return np.asarray(rows[..., :2] + turn(_CORNER_SIGNS * rows[..., 2:4], rows[..., 4]))


def from_corners(quadrilaterals: ArrayLike) -> Floats:
    """The smallest rectangle (N, 5) around each set of four points (N, 4, 2), in any order."""
    points = np.asarray(quadrilaterals, float).reshape(-1, 4, 2)
    # The smallest rectangle has a side on the convex hull, and so along one of the six pairs.
    first, second = np.triu_indices(4, 1)
    sides = points[:, second] - points[:, first]
    angles = np.arctan2(sides[..., 1], sides[..., 0])
    aligned = turn(points[:, None], -angles[..., None])
    low, high = aligned.min(2), aligned.max(2)
    best = np.arange(len(points)), (high - low).prod(2).argmin(1)
    centres = turn((low[best] + high[best]) / 2, angles[best])
    return normalise(np.column_stack([centres, (high - low)[best], angles[best]]))


def envelope(boxes: ArrayLike) -> Floats:
    """The smallest horizontal box (N, 4) around each rotated box."""
    points = corners(boxes)
    return np.concatenate([points.min(1), points.max(1)], 1)


def from_horizontal(horizontal: ArrayLike) -> Floats:
    """Horizontal boxes (N, 4), unchanged, as rotated boxes (N, 5)."""
    x0, y0, x1, y1 = np.asarray(horizontal, float).reshape(-1, 4).T
    return normalise(np.stack([(x0 + x1) / 2, (y0 + y1) / 2, x1 - x0, y1 - y0, np.zeros_like(x0)], 1))


def is_axis_aligned(boxes: ArrayLike, tolerance: float = 0.05) -> Flags:
    """Whether each box's corners lie within `tolerance` pixels of a horizontal box's."""
    rows = np.asarray(boxes, float).reshape(-1, 5)
    tilt = np.abs(wrap(2 * rows[:, 4])) / 2
    return np.asarray(np.sin(tilt) * rows[:, 2:4].max(1) / 2 <= tolerance)
