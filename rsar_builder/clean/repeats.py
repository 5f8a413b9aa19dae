"""Boxes that were drawn or exported twice on one image."""

from collections import defaultdict

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from rsar_builder.clean.plan import DECIDED, Panel, Plan
from rsar_builder.geometry.boxes import Integers, from_horizontal
from rsar_builder.geometry.overlap import paired_iou
from rsar_builder.workspace.findings import Action, Kind

# The horizontal boxes of two ships moored side by side at 45° reach 0.75.
_SAME_IOU = 0.9
_NEIGHBOURS = 4
_DROPPED = "repeated box"


def drop_repeated_boxes(plan: Plan) -> None:
    for rows in _groups(plan):
        kept, *others = sorted(rows, key=lambda row: _merit(plan, row), reverse=True)
        repeats = [row for row in others if not plan.deleted[row] and _is_same_class(plan, kept, row)]
        rivals = [row for row in others if not plan.deleted[row] and row not in repeats]
        label = plan.labels.classes[kept]
        if repeats:
            fault = f"has the same {label} box {len(repeats) + 1} times"
            if _note(plan, "repeated_box", "dropped", fault, repeats[0], kept) == "dropped":
                plan.changes.dropped_objects |= dict.fromkeys(plan.labels.id[repeats].tolist(), _DROPPED)
        if rivals:
            fault = f"has one box as both {label} and {plan.labels.classes[rivals[0]]}"
            _note(plan, "class_conflict", "reported", fault, rivals[0], kept)


def _groups(plan: Plan) -> list[list[int]]:
    """Rows of `plan.labels` that lie on one another."""
    labels = plan.labels
    rows = np.flatnonzero(
        (labels.added_by == "ingest") & ~np.isin(labels.image_id, list(plan.changes.dropped_images))
    )
    if len(rows) < 2:
        return []
    horizontal = labels.horizontal[rows]
    # Images lie further apart along a fifth axis than any two boxes of one image.
    points = np.column_stack([horizontal, labels.image_id[rows] * 4 * np.ptp(horizontal)])
    nearest = KDTree(points).query(points, min(_NEIGHBOURS, len(rows)))[1]
    first, second = np.repeat(rows, np.size(nearest) // len(rows)), rows[np.ravel(nearest)]
    same = _are_alike(plan, first, second)
    graph = coo_array((np.ones(len(same)), (first[same], second[same])), shape=(len(labels),) * 2)
    components = connected_components(graph, directed=False)[1]
    groups = defaultdict(list)
    for row in np.union1d(first[same], second[same]).tolist():
        groups[components[row]].append(row)
    return list(groups.values())


def _are_alike(plan: Plan, first: Integers, second: Integers) -> Integers:
    """Which of the pairs of rows hold the same box."""
    labels = plan.labels
    pairs = np.flatnonzero((first != second) & (labels.image_id[first] == labels.image_id[second]))
    one, other = labels.horizontal[first[pairs]], labels.horizontal[second[pairs]]
    # Boxes with a corner this far apart cannot be alike, and most pairs are spared the polygons.
    near = np.abs(one - other).max(1) <= 2 * (1 - _SAME_IOU) * (one[:, 2:] - one[:, :2]).max(1)
    pairs = pairs[near][paired_iou(from_horizontal(one[near]), from_horizontal(other[near])) >= _SAME_IOU]
    # Two rotated boxes that cross have one envelope.
    rotated = pairs[~labels.arrived_horizontal[first[pairs]] & ~labels.arrived_horizontal[second[pairs]]]
    crossing = rotated[paired_iou(labels.boxes[first[rotated]], labels.boxes[second[rotated]]) < _SAME_IOU]
    # A box that was adjusted in review no longer shows that its repeat lay on it.
    known = (labels.excluded[first[crossing]] == _DROPPED) | (labels.excluded[second[crossing]] == _DROPPED)
    adjusted = np.maximum(plan.worth[first[crossing]], plan.worth[second[crossing]]) == DECIDED
    return np.setdiff1d(pairs, crossing[~(known & adjusted)])


def _merit(plan: Plan, row: int) -> tuple[int, ...]:
    """A deletion speaks for the repeats that the annotator was spared, not for those on the screen."""
    shown = plan.worth[row] == DECIDED or plan.labels.excluded[row] != _DROPPED
    return shown and not plan.deleted[row], plan.worth[row], -row


def _is_same_class(plan: Plan, kept: int, row: int) -> bool:
    """Changing the kept box's class in review does not bring its repeats back."""
    reclassed = plan.worth[kept] == DECIDED and plan.labels.excluded[row] == _DROPPED
    return bool(reclassed or plan.labels.classes[kept] == plan.labels.classes[row])


def _note(plan: Plan, kind: Kind, action: Action, fault: str, row: int, kept: int) -> Action:
    image_id, boxes = int(plan.labels.image_id[row]), plan.labels.horizontal
    place = "@" + ",".join(f"{side:.0f}" for side in boxes[min(row, kept)])
    panels = [
        Panel(image_id, caption, boxes[[each]], around=boxes[kept])
        for each, caption in ((row, "one box"), (kept, "the other"))
    ]
    return plan.note(kind, action, f"{plan.name(image_id)} {fault}.", panels, place)
