"""The objects that people could be asked about, and how urgent each is."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

import numpy as np

from rsar_builder.config.review import Review
from rsar_builder.config.section import SPLITS
from rsar_builder.errors import ConfigError
from rsar_builder.geometry.boxes import Flags, Floats, Integers, Names
from rsar_builder.workspace import Workspace, audit, review_decisions
from rsar_builder.workspace.inventory import PSEUDO_LABEL, Image, read_images, read_labels
from rsar_builder.workspace.review_tasks import Kind, Subject, Task, read_tasks

Scored: TypeAlias = tuple[Task, float]
"""A task with its place in the queue: the lowest score comes first."""

# An object's score is one of these, plus 1 if its split does not come first, plus its expected IoU.
DISPUTE, MISTAKE, CANDIDATE, DOUBTFUL, LIKELY_GOOD, NEEDLESS = 0, 1, 3, 4, 6, 8


@dataclass(frozen=True)
class Selection:
    """What a push may take. An empty field leaves nothing out."""

    classes: Collection[str] = ()
    sources: Collection[str] = ()
    splits: Collection[str] = ()

    def takes_image(self, image: Image) -> bool:
        return image.source in (self.sources or [image.source]) and image.split in (self.splits or SPLITS)


def urgency(settings: Review, expected_iou: Floats, splits: Names, doubtful_below: float) -> Floats:
    """Each object's score: by tier, then the first splits, then the least certain."""
    expected = expected_iou.clip(0, 0.999)
    tiers = [expected_iou < settings.likely_mistake, expected_iou < doubtful_below]
    tier = np.select(tiers, [MISTAKE, DOUBTFUL], LIKELY_GOOD)
    return np.asarray(tier + ~np.isin(splits, settings.splits_first) + expected)


class Backlog:
    """A workspace's labels as they stand. Its arrays have an entry for each row of `labels`."""

    def __init__(self, workspace: Workspace, selection: Selection) -> None:
        self.workspace, self.selection = workspace, selection
        self.labels = read_labels(workspace)
        if selection != Selection():
            self._check_selection()
        labels, sample = self.labels, audit.read_sample(workspace)
        self._by_id = np.argsort(labels.id)
        self.unreviewed: Flags = labels.origin == PSEUDO_LABEL
        self.disputed = np.isin(labels.id, list(review_decisions.read_disputed(workspace)))
        self.sampled = np.isin(labels.id, sample.held_out)
        self.counted = np.isin(labels.id, sample.counted)
        self.selected = np.ones(len(labels), bool)
        for wanted, names in zip(
            vars(selection).values(), (labels.classes, labels.source, labels.split), strict=True
        ):
            self.selected &= np.isin(names, list(wanted)) if wanted else True
        expected = np.nan_to_num(labels.expected_iou)
        expected[self.counted] = sample.expected_iou[np.searchsorted(sample.counted, labels.id[self.counted])]
        settings = workspace.config.review
        # Reviewed objects count as the least certain here, so that the doubtful ones run out.
        ranked = np.sort(np.append(expected[labels.arrived_horizontal], np.inf))
        doubtful_below = ranked[int(settings.doubtful_share * (len(ranked) - 1))]
        self.scores = urgency(settings, expected, labels.split, doubtful_below)

    @cached_property
    def images(self) -> dict[int, Image]:
        return read_images(self.workspace)

    def in_order(self, flags: Flags) -> Integers:
        """The flagged rows, most urgent first."""
        rows = np.flatnonzero(flags)
        return rows[np.argsort(self.scores[rows], kind="stable")]

    def image(self, row: int) -> Image:
        return self.images[self.labels.image_id[row]]

    def subject(self, row: int, cell: int = 0) -> Subject:
        labels = self.labels
        key, class_name, by_model = int(labels.id[row]), labels.classes[row], bool(self.unreviewed[row])
        reclassed = (
            not by_model and class_name != review_decisions.read_object(self.workspace, key).class_name
        )
        box, ambiguous = tuple(labels.boxes[row].tolist()), bool(labels.ambiguous[row])
        return Subject(cell, key, int(labels.revision[row]), class_name, box, ambiguous, by_model, reclassed)

    def row(self, subject: Subject) -> int | None:
        """Its row in `labels`, unless it has since changed or gone."""
        place = np.searchsorted(self.labels.id, subject.object_id or 0, sorter=self._by_id)
        for row in self._by_id[place : place + 1].tolist():
            if (self.labels.id[row], self.labels.revision[row]) == (subject.object_id, subject.revision):
                return int(row)
        return None

    def pushed(self, *kinds: Kind) -> tuple[Flags, Flags]:
        """Which objects are in a task of these kinds that is waiting, and which in one that was skipped."""
        flags = {state: np.zeros(len(self.labels), bool) for state in ("waiting", "skipped")}
        for each in read_tasks(self.workspace, kinds):
            rows = map(self.row, each.task.offered.values())
            flags[each.state][[row for row in rows if row is not None]] = True
        return flags["waiting"], flags["skipped"]

    def _check_selection(self) -> None:
        choices = [
            ("class", self.selection.classes, set(review_decisions.read_every_class(self.workspace))),
            ("source", self.selection.sources, {image.source for image in self.images.values()}),
            ("split", self.selection.splits, set[str](SPLITS)),
        ]
        for word, wanted, names in choices:
            if unknown := sorted(set(wanted) - names):
                raise ConfigError(
                    f"{self.workspace.root} has no {word} {unknown[0]!r}. "
                    f"Choose from: {', '.join(sorted(names))}."
                )
