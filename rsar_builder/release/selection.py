"""What goes into a release, and why the rest does not."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from rsar_builder.errors import ReleaseError
from rsar_builder.formats.manifest import Exclusion, SourceRecord, Tally
from rsar_builder.release.privacy import path_remover
from rsar_builder.workspace import Workspace
from rsar_builder.workspace.inventory import (
    PEOPLES_ORIGINS,
    UNLABELLED,
    Image,
    Labels,
    read_images,
    read_labels,
    read_set_aside,
)
from rsar_builder.workspace.sources import count_boxes, unfinished_sources

UNREVIEWED = "has unreviewed boxes"


@dataclass(frozen=True)
class Selection:
    images: list[Image]
    """By id."""
    labels: Labels
    exclusions: list[Exclusion]
    sources: list[SourceRecord]


def select(workspace: Workspace, reviewed_only: bool) -> Selection:
    """An image is released with all of its objects or not at all, so that none turns into background."""
    images = read_images(workspace, with_dropped=True)
    labels = read_labels(workspace, with_excluded=True)
    _check_ingested(workspace)
    standing = ~labels.excluded.astype(bool)
    left_out = {key: image.dropped for key, image in images.items() if image.dropped}
    if reviewed_only:
        unreviewed = standing & ~np.isin(labels.origin, PEOPLES_ORIGINS)
        left_out |= dict.fromkeys(labels.image_id[unreviewed].tolist(), UNREVIEWED)
    elif (waiting := labels.image_id[standing & (labels.origin == UNLABELLED)]).size:
        raise ReleaseError(
            f"{len(waiting):,} boxes have no rotated box yet, the first in {images[waiting[0]].file.path}. "
            "Run `rsar label` first, or pass --reviewed-only to leave their images out."
        )
    kept = [image for key, image in images.items() if key not in left_out]
    if not kept:
        raise ReleaseError(
            "Every image still has an unreviewed box. Use `rsar review`, or drop --reviewed-only."
            if UNREVIEWED in left_out.values()
            else f"{workspace.root} has no images to release. Run `rsar ingest SOURCE` first."
        )

    public = path_remover(workspace)
    set_aside = [
        Exclusion(each.source, each.kind, public(each.file), each.reason, public(each.detail), each.boxes)  # type: ignore[arg-type]
        for each in read_set_aside(workspace)
    ]
    on_kept_image = ~np.isin(labels.image_id, list(left_out))
    boxes_on = Counter(labels.image_id[~on_kept_image].tolist())
    exclusions = set_aside + [
        Exclusion(images[key].source, "image", images[key].name, reason, "", boxes_on[key])
        for key, reason in sorted(left_out.items())
    ]
    alone = labels[on_kept_image & ~standing]
    for key, reason, name, box in zip(
        alone.image_id, alone.excluded, alone.classes, alone.horizontal, strict=True
    ):
        detail = "{} at {:g} {:g} {:g} {:g}".format(name, *box)
        exclusions.append(Exclusion(images[key].source, "box", images[key].name, reason, detail, 1))

    released = labels[on_kept_image & standing]
    images_aside, boxes_aside = count_exclusions(set_aside)
    images_out, boxes_out = count_exclusions(exclusions)
    image_counts = {
        "found": Counter(image.source for image in images.values()) + images_aside,
        "released": Counter(image.source for image in kept),
        "excluded": images_out,
    }
    box_counts = {
        "found": Counter(labels.source[labels.added_by == "ingest"]) + boxes_aside,
        "added": Counter(labels.source[labels.added_by != "ingest"]),
        "released": Counter(released.source),
        "excluded": boxes_out,
    }
    sources = [
        SourceRecord(
            name=name,
            **workspace.config.sources[name].model_dump(include={"licence", "citation", "url", "class_map"}),
            images=Tally(**{column: counts[name] for column, counts in image_counts.items()}),
            boxes=Tally(**{column: counts[name] for column, counts in box_counts.items()}),
        )
        for name in sorted(image_counts["found"])
    ]
    return Selection(kept, released, exclusions, sources)


def _check_ingested(workspace: Workspace) -> None:
    """A manifest quotes rsar.toml, so the workspace must not lag behind it."""
    behind = unfinished_sources(workspace)
    class_maps = {name: source.class_map for name, source in workspace.config.sources.items()}
    for name, class_name, *_ in count_boxes(workspace) if any(class_maps.values()) else ():
        class_map = class_maps.get(name, {})
        if class_name in class_map.keys() - class_map.values():
            behind[name] = "has a class_map that is not applied yet"
    if behind:
        name, state = min(behind.items())
        raise ReleaseError(f"The source {name} {state}. Run `rsar ingest` first.")


def count_exclusions(exclusions: list[Exclusion]) -> tuple[Counter[str], Counter[str]]:
    """Images and boxes, by source."""
    boxes: Counter[str] = Counter()
    for each in exclusions:
        boxes[each.source] += each.boxes
    return Counter(each.source for each in exclusions if each.kind == "image"), boxes
