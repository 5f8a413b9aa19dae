"""What one cleaning has found and decided so far. Nothing in the workspace changes until it is whole."""

from dataclasses import dataclass, replace

import numpy as np

from rsar_builder.config.section import SPLITS, Split
from rsar_builder.duplicates.pixels import Scenes
from rsar_builder.geometry.boxes import Floats, Integers
from rsar_builder.workspace import Workspace
from rsar_builder.workspace.cleaning import Changes, read_history
from rsar_builder.workspace.findings import Action, Finding, Kind
from rsar_builder.workspace.inventory import read_images, read_labels

# What a label is worth when two describe one object.
HORIZONTAL, ROTATED, DECIDED = range(3)


@dataclass(frozen=True, slots=True)
class Panel:
    """One side of a finding's picture."""

    image_id: int
    caption: str
    boxes: Floats
    """(N, 4), outlined."""
    around: Floats | None = None
    """A box to show close up, in place of the whole image."""
    drawn_from: int | None = None
    """The copy of the image that `boxes` lie on, if not on the image itself."""


class Plan:
    def __init__(self, workspace: Workspace) -> None:
        self.images = read_images(workspace, with_dropped=True)
        self.history = read_history(workspace)
        labels = read_labels(workspace, with_excluded=True)
        self.labels = labels[~np.isin(labels.id, list(self.history.carried))]
        self.deleted = self.labels.origin == "deleted"
        self.worth = np.select(
            [np.isin(self.labels.id, list(self.history.decided)), ~self.labels.arrived_horizontal],
            [DECIDED, ROTATED],
            HORIZONTAL,
        )
        self.scenes = Scenes()
        self.changes = Changes()
        self.findings: dict[str, tuple[Finding, list[Panel]]] = {}
        self._keep_official = workspace.config.clean.keep_official_splits
        self._overruled = set(workspace.config.clean.overrule)

    def rows(self, image_id: int) -> Integers:
        """The rows of `labels` on an image, less the boxes dropped so far."""
        rows = np.arange(*np.searchsorted(self.labels.image_id, [image_id, image_id + 1]))
        return rows[[key not in self.changes.dropped_objects for key in self.labels.id[rows].tolist()]]

    def assigned(self, image_id: int) -> Split:
        """An image's split as ingest left it."""
        return self.history.assigned.get(image_id, self.images[image_id].split)

    def split(self, image_id: int) -> Split:
        return self.changes.splits.get(image_id) or self.assigned(image_id)

    def rank(self, image_id: int) -> int:
        """Test outranks val, which outranks train."""
        return SPLITS.index(self.split(image_id))

    def is_settled(self, image_id: int) -> bool:
        """Whether somebody may rely on an image's split: it is the source's own, or it has been released."""
        return self.images[image_id].split_given or image_id in self.history.released

    def is_protected(self, image_id: int) -> bool:
        return self._keep_official and self.images[image_id].split_given

    def is_dropped(self, image_id: int) -> bool:
        return image_id in self.changes.dropped_images

    def finding_id(self, kind: Kind, image_id: int, place: str = "") -> str:
        return f"{kind}:{self.images[image_id].stem}{place}"

    def is_overruled(self, kind: Kind, image_id: int, place: str = "") -> bool:
        return self.finding_id(kind, image_id, place) in self._overruled

    def name(self, image_id: int) -> str:
        image = self.images[image_id]
        return f"{image.stem} ({image.split})" if image.split_given else image.stem

    def note(self, kind: Kind, action: Action, reason: str, panels: list[Panel], place: str = "") -> Action:
        """Records a finding about the first panel's image. Returns what the settings allow of `action`."""
        image_id, other_id = (panel.image_id for panel in panels)
        if self.is_overruled(kind, image_id, place):
            action = "overruled"
        elif self.is_protected(image_id):
            action = "reported"
        key = self.finding_id(kind, image_id, place)
        other = other_id if other_id != image_id else None
        self.findings[key] = Finding(key, kind, action, image_id, other, reason, None), panels
        return action

    def add_to_reason(self, kind: Kind, image_id: int, sentence: str) -> None:
        finding, panels = self.findings[self.finding_id(kind, image_id)]
        self.findings[finding.id] = replace(finding, reason=f"{finding.reason} {sentence}"), panels
