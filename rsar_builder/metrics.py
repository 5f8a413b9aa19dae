"""How well rotated boxes agree with the truth: IoU, angle error and rotated average precision."""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import Self

import numpy as np
import shapely
from numpy.typing import ArrayLike
from scipy.optimize import linear_sum_assignment
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from rsar_builder.geometry.boxes import Flags, Floats, Integers, Names, wrap
from rsar_builder.geometry.overlap import polygon_iou
from rsar_builder.images.parallel import map_ahead

AP_THRESHOLDS = np.arange(50, 100, 5) / 100
"""The IoUs at which AP is taken. AP50 is the first, AP75 the sixth, and mAP their mean."""

# As VOC's and mmrotate's code spell them: 0.3, 0.6 and 0.7 come out a hair above, which moves AP.
_RECALLS = np.arange(0, 1.001, 0.1)
_PAIRS_AT_ONCE = 1_000  # for each thread: shapely releases the GIL


@dataclass(frozen=True)
class Boxes:
    """N boxes over any number of images."""

    image: Integers
    corners: Floats
    """(N, 4, 2). Published truth is not always rectangular, and is scored as it was drawn."""
    classes: Names
    confidence: Floats
    difficult: Flags

    @classmethod
    def of(
        cls,
        image: ArrayLike,
        corners: ArrayLike,
        classes: ArrayLike,
        confidence: ArrayLike = 1.0,
        difficult: ArrayLike = False,
    ) -> Self:
        """A single value stands for every box."""
        points = np.asarray(corners, float).reshape(-1, 4, 2)
        count = len(points)
        return cls(
            np.full(count, image, np.int64),
            points,
            np.full(count, classes, object),
            np.full(count, confidence, float),
            np.full(count, difficult, bool),
        )

    def __len__(self) -> int:
        return len(self.image)

    def __getitem__(self, rows: Flags | Integers | slice) -> Self:
        return type(self)(*(getattr(self, field.name)[rows] for field in fields(self)))

    @cached_property
    def envelopes(self) -> Floats:
        return np.concatenate([self.corners.min(1), self.corners.max(1)], 1)

    @cached_property
    def headings(self) -> Floats:
        """The direction of the longer of each box's first two sides, in [−π/2, π/2)."""
        sides = np.diff(self.corners[:, :3], axis=1)
        longer = sides[np.arange(len(self)), np.linalg.norm(sides, axis=2).argmax(1)]
        return wrap(np.arctan2(longer[:, 1], longer[:, 0]))

    def shapes(self, rows: Integers) -> Names:
        return np.asarray(shapely.convex_hull(shapely.linestrings(self.corners[rows])), object)


@dataclass(frozen=True)
class Quality:
    """Of some true boxes, of which one with no label scores 0."""

    boxes: int
    mean_iou: float
    iou_50: float
    """The share at 0.5 IoU or more."""
    iou_75: float
    median_angle_error: float
    """In degrees, over the true boxes that have a label; NaN if none has."""


@dataclass(frozen=True)
class Comparison:
    """Labels beside the horizontal boxes that they were made from, over one group of true boxes."""

    group: str
    labels: Quality
    unchanged: Quality


@dataclass(frozen=True)
class Pairing:
    """For each of N true boxes, its label."""

    partner: Integers
    """The label's row, or −1."""
    iou: Floats
    angle_error: Floats
    """In degrees; NaN without a partner."""

    def quality(self, rows: Flags | slice = slice(None)) -> Quality:
        iou, errors = self.iou[rows], self.angle_error[rows][self.partner[rows] >= 0]
        mean, half, most = (float(each.mean()) for each in (iou, iou >= 0.5, iou >= 0.75))
        return Quality(len(iou), mean, half, most, float(np.median(errors)) if len(errors) else np.nan)


class Overlaps:
    """The IoU of every true box with every label that touches it, from which all figures follow."""

    def __init__(self, truth: Boxes, labels: Boxes) -> None:
        self.truth, self.labels = truth, labels
        true_rows, label_rows = _nearby(truth, labels)

        def iou_of(pairs: Integers) -> Floats:
            return polygon_iou(truth.shapes(true_rows[pairs]), labels.shapes(label_rows[pairs]))

        parts = np.array_split(np.arange(len(true_rows)), len(true_rows) // _PAIRS_AT_ONCE + 1)
        iou = np.concatenate(list(map_ahead(iou_of, parts, batch=1)))
        self._true_rows, self._label_rows, self._iou = true_rows[iou > 0], label_rows[iou > 0], iou[iou > 0]

    def pair_up(self) -> Pairing:
        """Pairs each image's boxes one to one, whatever their class, for the most IoU in all."""
        made = _best_pairs(self._true_rows, self._label_rows + len(self.truth), self._iou)
        partner, iou = np.full(len(self.truth), -1), np.zeros(len(self.truth))
        partner[self._true_rows[made]], iou[self._true_rows[made]] = self._label_rows[made], self._iou[made]
        # What is left on an image pairs up at an IoU of 0, so that a wild label still has an angle error.
        lone, spare = np.flatnonzero(partner < 0), np.setdiff1d(np.arange(len(self.labels)), partner)
        turns = _turn_on_image(self.truth.image[lone]), _turn_on_image(self.labels.image[spare])
        _, first, second = np.intersect1d(*turns, return_indices=True)
        partner[lone[first]] = spare[second]
        error = wrap(self.truth.headings - np.append(self.labels.headings, np.nan)[partner])
        return Pairing(partner, iou, np.degrees(np.abs(error)))

    def average_precision(self, thresholds: ArrayLike = AP_THRESHOLDS) -> dict[str, Floats]:
        """For each class of the truth, VOC's 11-point AP at each IoU threshold.

        A label counts for the true box of its class that it overlaps most. Difficult true boxes and the
        labels on them count for nothing. Labels of equal confidence pass or fail a cut-off together,
        so their order does not matter.
        """
        alike = np.flatnonzero(self.truth.classes[self._true_rows] == self.labels.classes[self._label_rows])
        rising = alike[np.lexsort((-self._true_rows[alike], self._iou[alike]))]
        nearest, iou = np.full(len(self.labels), -1), np.zeros(len(self.labels))
        # Of several values for one row numpy keeps the last, which is the largest IoU.
        nearest[self._label_rows[rising]] = self._true_rows[rising]
        iou[self._label_rows[rising]] = self._iou[rising]
        on_difficult = np.append(self.truth.difficult, False)[nearest]
        ranking = np.argsort(-self.labels.confidence, kind="stable")
        counted = self.truth.classes[~self.truth.difficult]
        precision = {}
        for name in sorted(set(counted)):
            rows, total = ranking[self.labels.classes[ranking] == name], int((counted == name).sum())
            values = []
            for threshold in np.atleast_1d(thresholds):
                kept = rows[~(on_difficult[rows] & (iou[rows] >= threshold))]
                found = np.where(iou[kept] >= threshold, nearest[kept], -1)
                values.append(_eleven_points(found, self.labels.confidence[kept], total))
            precision[name] = np.array(values)
        return precision


def _nearby(truth: Boxes, labels: Boxes) -> tuple[Integers, Integers]:
    """Rows of the pairs on one image whose envelopes meet. One tree serves all images, laid in a row."""
    span = 1 + np.ptp(np.r_[0, truth.envelopes.ravel(), labels.envelopes.ravel()])
    first, second = (
        np.asarray(shapely.box(*(boxes.envelopes + np.outer(boxes.image, (span, 0, span, 0))).T))
        for boxes in (truth, labels)
    )
    rows, columns = shapely.STRtree(second).query(first)
    return rows, columns


def _best_pairs(first: Integers, second: Integers, iou: Floats) -> Flags:
    """The edges of a bipartite graph that pair its nodes for the most IoU, solved cluster by cluster."""
    nodes = second.max(initial=0) + 1
    _, clusters = connected_components(coo_array((iou, (first, second)), (nodes, nodes)), directed=False)
    cluster = clusters[first]
    made = np.bincount(cluster)[cluster] == 1
    contested = np.flatnonzero(~made)
    contested = contested[np.argsort(cluster[contested])]
    for edges in np.split(contested, np.flatnonzero(np.diff(cluster[contested])) + 1):
        rows, columns = (np.unique(side[edges], return_inverse=True)[1] for side in (first, second))
        table = np.zeros((rows.max(initial=0) + 1, columns.max(initial=0) + 1))
        table[rows, columns] = iou[edges]
        chosen = np.zeros(table.shape, bool)
        chosen[linear_sum_assignment(table, maximize=True)] = True
        made[edges] = chosen[rows, columns]
    return np.asarray(made)


def _turn_on_image(image: Integers) -> Integers:
    """A key for each row from its image and how many rows of that image come before it."""
    order = np.argsort(image, kind="stable")
    place = np.empty_like(image)
    place[order] = np.arange(len(image)) - np.searchsorted(image[order], image[order])
    return (image << 32) + place


def _eleven_points(found: Integers, confidence: Floats, total: int) -> float:
    """AP of ranked labels, each with the true box that it hits or −1. Only a box's first hit is right."""
    right = np.zeros(len(found))
    right[np.unique(found, return_index=True)[1]] = 1
    hits = np.cumsum(right * (found >= 0))
    cuts = np.flatnonzero(np.diff(confidence, append=-np.inf))
    recall, precision = hits[cuts] / total, hits[cuts] / (cuts + 1)
    return float(np.mean([precision[recall >= least].max(initial=0) for least in _RECALLS]))
