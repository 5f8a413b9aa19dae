"""Giving a kept image what only its dropped copies knew: objects that it lacks, and people's labels."""

import hashlib
from dataclasses import dataclass, replace

import numpy as np

from rsar_builder.clean.copies import Copies
from rsar_builder.clean.plan import DECIDED, HORIZONTAL, Plan
from rsar_builder.duplicates.matches import Match
from rsar_builder.geometry import overlap
from rsar_builder.geometry.boxes import Floats, corners, from_corners, from_horizontal
from rsar_builder.workspace.cleaning import Carried

# Two labellings of one small ship can agree very little.
_SAME_OBJECT_IOU = 0.1
# A box that shares this much of itself or of another is a part of that object, or several as one.
_COVERED = 0.5
_REPLACED = "replaced by the label on a copy"


@dataclass(frozen=True)
class _Label:
    row: int
    horizontal: Floats
    """In the kept image."""
    match: Match | None = None
    """Of the copy that it comes from."""
    replaced_id: int | None = None


def reconcile(plan: Plan, groups: list[Copies]) -> None:
    plan.changes.dropped_objects |= dict.fromkeys(plan.history.replaced, _REPLACED)
    for group in groups:
        if plan.is_dropped(group.kept):
            continue
        standing = [_Label(row, plan.labels.horizontal[row]) for row in plan.rows(group.kept).tolist()]
        for match in group.others:
            if plan.is_dropped(match.second):
                _merge(plan, standing, match)
        for label in standing:
            if label.match:
                plan.changes.carried.append(_carry(plan, label, label.match))
            if label.replaced_id:
                plan.changes.dropped_objects[label.replaced_id] = _REPLACED


def _merge(plan: Plan, standing: list[_Label], match: Match) -> None:
    """Adds one copy's labels to `standing`, where each object keeps exactly one: the one worth most."""
    rows = plan.rows(match.second)
    boxes = np.sort(match.points_in_first(plan.labels.horizontal[rows].reshape(-1, 2, 2)), axis=1).reshape(
        -1, 4
    )
    theirs, ours, _ = overlap.match(
        from_horizontal(boxes), from_horizontal([label.horizontal for label in standing]), _SAME_OBJECT_IOU
    )
    twins = dict(zip(theirs.tolist(), ours.tolist(), strict=True))
    # An official label gives way to a person's decision only.
    least = DECIDED if plan.is_protected(match.first) else HORIZONTAL
    carried = disputed = 0
    for index, row in enumerate(rows.tolist()):
        label, worth = _Label(row, boxes[index], match), plan.worth[row]
        if index not in twins:
            if worth >= least and not plan.deleted[row] and not _is_covered(plan, label, standing):
                standing.append(label)
                carried += 1
            continue
        twin = standing[twins[index]]
        if worth >= least and worth > plan.worth[twin.row]:
            replaced_id = twin.replaced_id if twin.match else int(plan.labels.id[twin.row])
            standing[twins[index]] = replace(label, replaced_id=replaced_id)
            carried += 1
        else:
            disputed += plan.labels.classes[row] != plan.labels.classes[twin.row]
    if carried:
        plan.add_to_reason("copy", match.second, f"Labels carried to the kept image: {carried}.")
    if disputed:
        plan.add_to_reason(
            "copy", match.second, f"Boxes whose class differs there, which stands: {disputed}."
        )


def _is_covered(plan: Plan, label: _Label, standing: list[_Label]) -> bool:
    if plan.labels.added_by[label.row] == "review":
        return False  # a person saw the boxes around it, and drew one more
    others = np.reshape([each.horizontal for each in standing], (-1, 4))
    box = label.horizontal
    shared = (np.minimum(others[:, 2:], box[2:]) - np.maximum(others[:, :2], box[:2])).clip(0).prod(1)
    smaller = np.minimum((others[:, 2:] - others[:, :2]).prod(1), (box[2:] - box[:2]).prod())
    return bool((shared >= _COVERED * smaller).any())


def _carry(plan: Plan, label: _Label, match: Match) -> Carried:
    labels, row = plan.labels, label.row
    box: list[float | None] = [None] * 5
    if plan.worth[row] > HORIZONTAL and np.isfinite(labels.boxes[row]).all():
        box = from_corners(match.points_in_first(corners(labels.boxes[row])))[0].tolist()
    object_id, horizontal = int(labels.id[row]), label.horizontal.tolist()
    identity = [object_id, match.first, plan.images[match.first].sha256, horizontal, box]
    identity += [labels.classes[row], bool(labels.difficult[row]), plan.history.decided.get(object_id)]
    original = hashlib.sha256(repr(identity).encode()).hexdigest()
    return Carried(original, object_id, match.first, horizontal, box, label.replaced_id)
