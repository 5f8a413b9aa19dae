"""What the sources hold after an ingest, counted from the workspace."""

from collections.abc import Mapping
from dataclasses import dataclass

from rsar_builder.config.section import SPLITS
from rsar_builder.ingest.classes import Stray, find_strays
from rsar_builder.workspace import Workspace, sources


@dataclass(frozen=True)
class Reason:
    """All that was set aside for one reason, with the first case."""

    kind: str
    reason: str
    cases: int
    boxes: int
    file: str
    detail: str


@dataclass(frozen=True)
class SourceSummary:
    name: str
    format: str
    changed: bool
    """Whether its files or settings had changed, so that it was read."""
    images: int
    boxes: int
    rotated: int
    """The boxes that arrived rotated."""
    splits: dict[str, int]
    classes: dict[str, int]
    set_aside: list[Reason]
    notes: list[str]


@dataclass(frozen=True)
class Ingested:
    sources: list[SourceSummary]
    strays: list[Stray]


def summarise(workspace: Workspace, changed: Mapping[str, bool]) -> Ingested:
    """`changed` tells for each source to summarise whether it was read."""
    stored, boxes = sources.read_sources(workspace), sources.count_boxes(workspace)
    classes = {name: {row[1]: row[2] for row in boxes if row[0] == name} for name in workspace.config.sources}
    summaries = []
    for name in changed:
        images = sources.count_images(workspace, name)
        summaries.append(
            SourceSummary(
                name,
                stored[name].format,
                changed[name],
                images=sum(images.values()),
                boxes=sum(classes[name].values()),
                rotated=sum(row[3] for row in boxes if row[0] == name),
                splits={split: images.get(split, 0) for split in SPLITS},
                classes=classes[name],
                set_aside=[Reason(*row) for row in sources.count_set_aside(workspace, name)],
                notes=stored[name].notes,
            )
        )
    return Ingested(summaries, find_strays(classes, workspace.config))
