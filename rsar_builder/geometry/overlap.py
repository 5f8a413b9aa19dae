"""How much rotated boxes overlap. Needs shapely, so the engines' core does not import it."""

import numpy as np
import shapely
from numpy.typing import ArrayLike
from scipy.optimize import linear_sum_assignment

from rsar_builder.geometry.boxes import Floats, Integers, Names, corners


def polygons(boxes: ArrayLike) -> Names:
    """A shapely polygon (N,) for each rotated box (N, 5)."""
    return np.asarray(shapely.polygons(corners(boxes)), object)


def polygon_iou(first: Names, second: Names) -> Floats:
    """IoU of shapely polygons, element by element."""
    shared = shapely.area(shapely.intersection(first, second))
    return np.asarray(shared / np.maximum(shapely.area(first) + shapely.area(second) - shared, 1e-9))


def paired_iou(first: ArrayLike, second: ArrayLike) -> Floats:
    """IoU (N,) of the rotated boxes in the same row."""
    return polygon_iou(polygons(first), polygons(second))


def overlapping(first: Names, second: Names) -> tuple[Integers, Integers, Floats]:
    """Rows of `first`, rows of `second` and IoU for the polygons that touch, without trying all pairs."""
    rows, columns = shapely.STRtree(second).query(first, predicate="intersects")
    return rows, columns, polygon_iou(first[rows], second[columns])


def iou_table(first: ArrayLike, second: ArrayLike) -> Floats:
    """IoU (N, M) of every pair of rotated boxes."""
    a, b = polygons(first), polygons(second)
    table = np.zeros((len(a), len(b)))
    rows, columns, iou = overlapping(a, b)
    table[rows, columns] = iou
    return table


def match(first: ArrayLike, second: ArrayLike, least_iou: float = 0.0) -> tuple[Integers, Integers, Floats]:
    """Pairs rotated boxes one to one for the most IoU in all: rows of each side and their IoU.

    Only pairs above `least_iou` are made.
    """
    table = iou_table(first, second)
    table[table <= least_iou] = 0
    rows, columns = linear_sum_assignment(table, maximize=True)
    made = table[rows, columns] > 0
    return rows[made], columns[made], table[rows, columns][made]
