"""Counts for `rsar status`, made in the database so that they are quick at any size."""

from collections import Counter
from dataclasses import dataclass

from rsar_builder.config.section import SPLITS
from rsar_builder.workspace.folder import Workspace
from rsar_builder.workspace.inventory import PSEUDO_LABEL, UNLABELLED


@dataclass(frozen=True)
class SplitCounts:
    images: int
    objects: int
    unlabelled: int
    unreviewed: int
    """Pseudo-labels that no person has decided on."""


@dataclass(frozen=True)
class Counts:
    sources: list[str]
    splits: dict[str, SplitCounts]
    """Of what a release would hold."""
    set_aside_images: int
    set_aside_boxes: int
    dropped_images: int
    dropped_objects: int
    """By cleaning or in review."""
    outdated: int
    """Pseudo-labels by an older model than the newest."""


def read_counts(workspace: Workspace) -> Counts:
    query = workspace.database.execute
    images = dict(
        query("SELECT iif(dropped IS NULL, split, NULL), count(*) FROM images WHERE present GROUP BY 1")
    )
    objects: Counter[tuple[str | None, str | None]] = Counter()
    outdated = 0
    for split, total, unlabelled, unreviewed, old in query(
        "SELECT iif(excluded IS NULL, split, NULL), count(*), sum(origin = :none), sum(origin = :pseudo),"
        " total(origin = :pseudo AND model_id < (SELECT max(id) FROM models)) FROM labels GROUP BY 1",
        {"none": UNLABELLED, "pseudo": PSEUDO_LABEL},
    ):
        objects.update(
            {(split, None): total, (split, UNLABELLED): unlabelled, (split, PSEUDO_LABEL): unreviewed}
        )
        outdated += int(old) if split else 0
    splits: dict[str, SplitCounts] = {
        split: SplitCounts(
            images[split], *(objects[split, origin] for origin in (None, UNLABELLED, PSEUDO_LABEL))
        )
        for split in SPLITS
        if split in images
    }
    aside_images, aside_boxes = map(
        int, query("SELECT total(kind = 'image'), total(boxes) FROM set_aside").fetchone()
    )
    held = "SELECT name FROM sources WHERE EXISTS (SELECT * FROM images WHERE source = name AND present)"
    sources = sorted(name for (name,) in query(held))
    return Counts(
        sources, splits, aside_images, aside_boxes, images.get(None, 0), objects[None, None], outdated
    )


def count_unreviewed(workspace: Workspace) -> tuple[int, float | None]:
    """How many pseudo-labels stand, and their mean expected IoU."""
    count, mean = workspace.database.execute(
        "SELECT count(*), avg(expected_iou) FROM labels WHERE origin = ? AND excluded IS NULL",
        (PSEUDO_LABEL,),
    ).fetchone()
    return count, mean


def _activity(workspace: Workspace) -> str:
    """Changes whenever an image, a box, a proposal or a decision comes or goes."""
    row = workspace.database.execute(
        "SELECT * FROM (SELECT total(present), total(dropped IS NULL), max(modified_ns) FROM images),"
        " (SELECT total(present), total(dropped IS NULL), total(revision),"
        " total(proposal_id), total(decision_id) FROM objects)"
    ).fetchone()
    return repr(row)


def mark_released(workspace: Workspace) -> None:
    if changed_since_release(workspace):
        workspace.set_stamp("released", _activity(workspace))


def changed_since_release(workspace: Workspace) -> bool:
    """A quick hint for `rsar status`. `rsar release` itself compares everything."""
    return workspace.stamp("released") != _activity(workspace)
