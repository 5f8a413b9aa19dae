"""Counts for `rsar status`, made in the database so that they are quick at any size."""

import hashlib
from collections import Counter
from dataclasses import dataclass

from rsar_builder.config.section import SPLITS
from rsar_builder.workspace.class_names import counted_labels
from rsar_builder.workspace.cleaning import CLEANED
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
    """By cleaning, in review, or with a class that a person chose and a `class_map` leaves out."""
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
        " total(origin = :pseudo AND model_id < (SELECT max(id) FROM models))"
        f" FROM {counted_labels(workspace)} GROUP BY 1",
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
        f"SELECT count(*), avg(expected_iou) FROM {counted_labels(workspace)}"
        " WHERE origin = ? AND excluded IS NULL",
        (PSEUDO_LABEL,),
    ).fetchone()
    return count, mean


def _activity(workspace: Workspace, version: str) -> str:
    """Changes with the settings, and whenever a source is read, a cleaning is done or a label is made."""
    stages = workspace.database.execute(
        "SELECT (SELECT json_group_array(signature) FROM sources), total(proposal_id), total(decision_id)"
        " FROM objects WHERE present"
    ).fetchone()
    settings = workspace.config.model_dump_json(exclude={"review"})
    return hashlib.sha256(ascii((version, settings, stages, workspace.stamp(CLEANED))).encode()).hexdigest()


def mark_released(workspace: Workspace, version: str) -> None:
    if changed_since_release(workspace, version):
        workspace.set_stamp("released", _activity(workspace, version))


def changed_since_release(workspace: Workspace, version: str) -> bool:
    """A quick hint for `rsar status`. `rsar release` itself compares everything."""
    return workspace.stamp("released") != _activity(workspace, version)


def _training_settings(workspace: Workspace) -> str:
    return workspace.config.model_dump_json(include={"labelling", "detector"})


def mark_trained(workspace: Workspace) -> None:
    if workspace.stamp("trained") != (settings := _training_settings(workspace)):
        workspace.set_stamp("trained", settings)


def settings_changed_since_training(workspace: Workspace) -> bool:
    return workspace.stamp("trained") not in (None, _training_settings(workspace))
