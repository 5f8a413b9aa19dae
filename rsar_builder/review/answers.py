"""Turning a task's annotations into decisions."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from rsar_builder.geometry.boxes import corners, envelope, from_horizontal
from rsar_builder.geometry.overlap import iou_table
from rsar_builder.review import regions
from rsar_builder.review.cells import cell_at, in_picture
from rsar_builder.review.disputes import settle
from rsar_builder.review.regions import Json, Region
from rsar_builder.workspace import Workspace, review_decisions
from rsar_builder.workspace.review_decisions import Known, Opinion, Verdict
from rsar_builder.workspace.review_tasks import Box, Cell, Subject, Task

_UNTOUCHED = 0.01  # picture pixels that a box's corners may move by rounding alone
_SAME_OBJECT = 0.5  # IoU from which a drawn box is an object that is there already; docked ships stay below
_IN_ITS_PLACE = 0.2  # IoU of envelopes from which a box drawn beside a deleted one replaces it
_LEAST_SIDE = 0.5  # image pixels; a thinner box is a slip of the mouse


@dataclass(frozen=True)
class Annotation:
    """One that was submitted: neither a skip nor a draft."""

    id: int
    annotator: str
    decided_at: str
    result: list[Json]
    copied: bool = True
    """Whether the server knows it to have begun as a copy of the offer or of another annotation."""


def record(
    workspace: Workspace, task: Task, annotations: Sequence[Annotation], classes: Mapping[str, str]
) -> Counter[str]:
    """Makes the task's decisions those of `annotations`, which are all that it has now.

    Counts the new decisions by verdict, those `withdrawn`, `unusable` boxes and `empty` annotations.
    """
    with workspace.transaction():
        earlier = review_decisions.read_task_decisions(workspace, task)
        drawn = {each.opinion.box: each.opinion for each in earlier}
        readings = [
            _Reading(workspace, task, classes, drawn).read(each.result, _began_empty(task, each, place))
            for place, each in enumerate(annotations)
        ]
        _oppose_kept_detections(readings)
        counts = Counter(
            unusable=sum(reading.unusable for reading in readings),
            empty=sum(reading.empty for reading in readings),
        )
        stale = {(each.annotation, each.opinion): each for each in earlier}
        changed = set()
        for annotation, reading in zip(annotations, readings, strict=True):
            for opinion in reading.opinions.values():
                if stale.pop((annotation.id, opinion), None) is None:
                    review_decisions.store_decision(
                        workspace, task, annotation.id, annotation.annotator, annotation.decided_at, opinion
                    )
                    counts[opinion.verdict] += 1
                    changed.add(opinion.object_id)
        review_decisions.store_withdrawals(workspace, stale.values())
        withdrawn = {each.opinion.object_id: each for each in stale.values()}
        counts["withdrawn"] = len(withdrawn.keys() - changed)
        for key in sorted(changed | withdrawn.keys()):
            settle(workspace, review_decisions.read_object(workspace, key), withdrawn.get(key))
    return counts


@dataclass
class _Reading:
    """What one annotation says of each object."""

    workspace: Workspace
    task: Task
    classes: Mapping[str, str]
    drawn: Mapping[Box | None, Opinion]
    """The task's boxes as they were last read, each with what it was taken for."""
    opinions: dict[int, Opinion] = field(default_factory=dict)
    unusable: int = 0
    detection: Known | None = None
    """The object that the task's detection became."""
    deleted_detection: bool = False
    empty: bool = False
    """Whether it was submitted as blank as it began."""
    _absent: dict[int | None, Subject] = field(default_factory=dict)
    """The subjects that no region has answered for so far."""
    _kept: dict[int, Box] = field(default_factory=dict)

    def read(self, result: list[Json], began_empty: bool) -> Self:
        self._absent = {subject.object_id: subject for subject in self.task.offered.values()}
        fresh = []
        for region in regions.read_regions(self.task, result, self.classes):
            subject = None if region.subject is None else self.task.subjects[region.subject]
            if subject:
                self._absent.pop(subject.object_id, None)
            place = cell_at(self.task.cells, *region.box[:2])
            if place is None or (subject and place != subject.cell):
                self.unusable += 1
                continue
            cell = self.task.cells[place]
            box = tuple(in_picture(cell).boxes_in_image(region.box)[0].tolist())
            if subject and _distance(box, subject.box) * cell.window.zoom < _UNTOUCHED:
                self._take(cell, subject.box, region, subject)
            elif not box[3] >= _LEAST_SIDE:
                self.unusable += 1
            elif subject:
                self._take(cell, box, region, subject)
            else:
                fresh.append((cell, box, region))
        for cell, box, region in sorted(fresh, key=lambda each: -self._nearest_absent(*each[:2])[0]):
            _, replaced = self._nearest_absent(cell, box)
            self._take(cell, box, region, replaced and self._absent.pop(replaced.object_id))
        # Nobody deleted a box that was never shown, and an empty answer may be one key pressed twice.
        if not began_empty or regions.says_nothing_is_there(result):
            self.deleted_detection = None in self._absent
            for key, subject in self._absent.items():
                if key is not None:
                    self.opinions[key] = Opinion(key, subject.revision, "deleted", None, None)
        elif self._absent and not result:
            self.empty = True
        return self

    def _nearest_absent(self, cell: Cell, box: Box) -> tuple[float, Subject | None]:
        """The subject that a drawn box is a new attempt at, if any, after the IoU of their envelopes."""
        cells = self.task.cells
        absent = [each for each in self._absent.values() if cells[each.cell].image_id == cell.image_id]
        outlines = envelope([each.box for each in absent])
        overlaps = iou_table(from_horizontal(envelope(box)), from_horizontal(outlines))[0]
        inside = ((outlines[:, :2] < box[:2]) & (outlines[:, 2:] > box[:2])).all(1)
        near = [(overlaps[row], absent[row]) for row in np.flatnonzero(inside | (overlaps >= _IN_ITS_PLACE))]
        return max(near, key=lambda pair: pair[0], default=(0.0, None))

    def _take(self, cell: Cell, box: Box, region: Region, subject: Subject | None) -> None:
        if subject and subject.object_id is not None:
            known: Known | None = self._known(subject.object_id, subject.revision)
        else:
            known = self._find_or_add(
                cell, box, region.class_name or (subject.class_name if subject else None)
            )
            self.detection = known if subject else self.detection
        if known is None:
            self.unusable += 1
            return
        self._kept[known.id] = box
        self._absent.pop(known.id, None)
        class_name = region.class_name or (subject or known).class_name
        same_class = subject is not None and class_name == subject.class_name
        as_offered = subject is not None and same_class and box == subject.box
        if self.task.kind == "image" and subject and as_offered and region.ambiguous == subject.ambiguous:
            return  # a whole image is searched for what is missing, and shows its boxes too small to judge
        verdict: Verdict = "accepted" if subject and as_offered and subject.by_model else "adjusted"
        own_class = class_name == known.class_name or bool(subject and same_class and not subject.reclassed)
        self.opinions[known.id] = Opinion(
            known.id,
            known.revision,
            "added" if known.added else verdict,
            None if own_class else class_name,
            box,
            region.ambiguous,
        )

    def _find_or_add(self, cell: Cell, box: Box, class_name: str | None) -> Known | None:
        """The object inside a new box. None if the box repeats one, lacks a class or is off the image."""
        if (before := self.drawn.get(box)) and before.object_id not in self._kept:
            return self._known(before.object_id, before.revision)
        if not review_decisions.image_holds(self.workspace, cell, box):
            return None
        there = review_decisions.read_objects(self.workspace, cell.image_id)
        overlaps = iou_table(box, [self._kept.get(each.id, each.box) for each in there])[0]
        if overlaps.max(initial=0) >= _SAME_OBJECT:
            known: Known = there[overlaps.argmax()]
            return None if known.id in self._kept else known
        if class_name is None and len(self.classes) == 1:
            (class_name,) = self.classes.values()
        if class_name is None:
            return None
        return review_decisions.store_object(self.workspace, cell.image_id, class_name, box)

    def _known(self, key: int, revision: int) -> Known:
        """The object at the revision that the annotator saw."""
        return replace(review_decisions.read_object(self.workspace, key), revision=revision)


def _began_empty(task: Task, annotation: Annotation, place: int) -> bool:
    """An audit's annotation opens without boxes, and so does one made with the editor's + button.

    One that went through a draft also seems to be no copy, so the first to delete a lone box is believed.
    """
    if task.kind == "audit":
        return True
    if annotation.copied or regions.keeps_an_offered_box(annotation.result):
        return False
    return place > 0 or len(task.offered) > 1


def _oppose_kept_detections(readings: Sequence[_Reading]) -> None:
    """Whoever deleted a detection disagrees with whoever kept it."""
    for known in [reading.detection for reading in readings if reading.detection]:
        for reading in [each for each in readings if each.deleted_detection]:
            reading.opinions.setdefault(known.id, Opinion(known.id, known.revision, "deleted", None, None))


def _distance(first: Box, second: Box) -> float:
    """How far a corner of one box lies from the nearest corner of the other, at most."""
    a, b = corners([first, second])
    return float(np.abs(a[:, None] - b).max(2).min(1).max())
