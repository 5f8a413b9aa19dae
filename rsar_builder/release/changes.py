"""What differs between two releases, and the version number that this calls for."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Literal, TypeAlias

import numpy as np

from rsar_builder.formats.contents import DECIMALS, Contents, ReleasedBoxes
from rsar_builder.formats.dota.write import dota_word
from rsar_builder.formats.manifest import is_release, read_manifest
from rsar_builder.geometry.boxes import Floats, Integers, envelope

ImageChangeKind: TypeAlias = Literal["added", "removed", "moved", "changed"]
BoxChangeKind: TypeAlias = Literal["added", "removed", "moved", "reclassified", "flagged", "reviewed"]

# Boxes that overlap less than this are two objects, not one that moved. A thin ship whose heading is
# corrected by a quarter turn keeps about this much.
_SAME_OBJECT_IOU = 0.05
_SAME_PLACE = 2.5 * 10**-DECIMALS  # pixels: what rounding the corners as text can make of the same box


@dataclass(frozen=True, slots=True)
class ImageChange:
    change: ImageChangeKind
    """`moved` is to another split, and `changed` is a different image file under the same stem."""
    image: str
    split: str
    old_split: str | None = None


@dataclass(frozen=True, slots=True)
class BoxChange:
    change: BoxChangeKind
    """`flagged`: its difficult mark changed. `reviewed`: its origin did."""
    image: str
    class_name: str
    x: float
    y: float
    """Its centre."""
    detail: str


@dataclass(frozen=True)
class Changes:
    """A box may be listed more than once, as when it both moved and changed its class."""

    images: list[ImageChange]
    boxes: list[BoxChange]

    @property
    def edits_records(self) -> bool:
        return any(each.change != "added" for each in self.images) or any(
            each.change not in ("added", "reviewed") for each in self.boxes
        )

    @property
    def adds_records(self) -> bool:
        return any(each.change == "added" for each in self.images) or any(
            each.change == "added" for each in self.boxes
        )


def diff(old: str | os.PathLike[str], new: str | os.PathLike[str]) -> Changes:
    """Compares two releases, or any two sets in DOTA's layout."""
    from rsar_builder.formats.parquet import read_contents
    from rsar_builder.release.dota_set import read_as_release

    def read(folder: Path) -> tuple[Contents, dict[str, str]]:
        return (
            (read_contents(folder), read_manifest(folder).files)
            if is_release(folder)
            else read_as_release(folder)
        )

    return compare(*read(Path(old).resolve()), *read(Path(new).resolve()))


def compare(
    old: Contents, old_sums: Mapping[str, str], new: Contents, new_sums: Mapping[str, str]
) -> Changes:
    """Images pair up by stem and boxes by geometry. The mappings give each image's checksum by its path."""
    before, after = ({image.stem: image for image in side.images} for side in (old, new))
    images = [ImageChange("removed", stem, was.split) for stem, was in before.items() if stem not in after]
    for stem, image in after.items():
        was = before.get(stem)
        if was is None:
            images.append(ImageChange("added", stem, image.split))
            continue
        if was.split != image.split:
            images.append(ImageChange("moved", stem, image.split, was.split))
        if old_sums[was.path] != new_sums[image.path]:
            images.append(ImageChange("changed", stem, image.split))
    return Changes(images, _box_changes(old, new))


def _box_changes(old: Contents, new: Contents) -> list[BoxChange]:
    numbers: dict[str, int] = {}
    old_image, new_image = (
        np.array([numbers.setdefault(image.stem, len(numbers)) for image in side.images], int)[
            side.boxes.image
        ]
        for side in (old, new)
    )
    was, now = _pair(old.boxes, old_image, new.boxes, new_image)
    first, second = old.boxes[was], new.boxes[now]

    def listed(change: BoxChangeKind, side: Contents, rows: Integers, *values: np.ndarray) -> list[BoxChange]:
        boxes = side.boxes[rows]
        details = [f"{a} → {b}" for a, b in zip(*values, strict=True)] if values else [""] * len(rows)
        return [
            BoxChange(change, side.images[image].stem, name, x, y, detail)
            for image, name, (x, y), detail in zip(
                boxes.image.tolist(),
                boxes.classes,
                boxes.boxes[:, :2].round(1).tolist(),
                details,
                strict=True,
            )
        ]

    # A set that we did not make has no origins, and spells its classes as DOTA text does.
    both_ours = first.origin.astype(bool) & second.origin.astype(bool)
    moved = _distance(first.corners(), second.corners()) > _SAME_PLACE
    words = np.frompyfunc(cache(dota_word), 1, 1)
    renamed = np.where(
        both_ours, first.classes != second.classes, words(first.classes) != words(second.classes)
    )
    flagged, reviewed = first.difficult != second.difficult, both_ours & (first.origin != second.origin)
    marks = np.where([first.difficult[flagged], second.difficult[flagged]], "difficult", "plain")
    return [
        *listed("added", new, np.setdiff1d(np.arange(len(new.boxes)), now)),
        *listed("removed", old, np.setdiff1d(np.arange(len(old.boxes)), was)),
        *listed("moved", new, now[moved], _describe(first.boxes[moved]), _describe(second.boxes[moved])),
        *listed("reclassified", new, now[renamed], first.classes[renamed], second.classes[renamed]),
        *listed("flagged", new, now[flagged], *marks),
        *listed("reviewed", new, now[reviewed], first.origin[reviewed], second.origin[reviewed]),
    ]


def _pair(
    old: ReleasedBoxes, old_image: Integers, new: ReleasedBoxes, new_image: Integers
) -> tuple[Integers, Integers]:
    """Rows of each side that are the same object: identical boxes first, then by falling IoU."""

    def keys(boxes: ReleasedBoxes, image: Integers) -> list[tuple[bytes, str]]:
        return list(zip(map(bytes, np.column_stack([image, boxes.boxes])), boxes.classes, strict=True))

    identical = {key: row for row, key in enumerate(keys(old, old_image))}
    partner = np.array([identical.pop(key, -1) for key in keys(new, new_image)], np.int64)
    old_rest, new_rest = np.setdiff1d(np.arange(len(old)), partner), np.flatnonzero(partner < 0)
    if np.intersect1d(old_image[old_rest], new_image[new_rest]).size:
        from rsar_builder.geometry.overlap import overlapping, polygons

        # With the images laid side by side, one spatial query serves them all.
        stride = np.ptp(envelope(np.vstack([old.boxes, new.boxes]))) + 1
        shapes = (
            polygons(boxes.boxes[rest] + np.outer(image[rest] * stride, [1, 0, 0, 0, 0]))
            for boxes, image, rest in ((old, old_image, old_rest), (new, new_image, new_rest))
        )
        rows, columns, iou = overlapping(*shapes)
        order = np.lexsort((columns, rows, -iou))[: np.count_nonzero(iou >= _SAME_OBJECT_IOU)]
        used: set[int] = set()
        for was, now in zip(old_rest[rows[order]].tolist(), new_rest[columns[order]].tolist(), strict=True):
            if was not in used and partner[now] < 0:
                used.add(was)
                partner[now] = was
    paired = np.flatnonzero(partner >= 0)
    return partner[paired], paired


def _distance(first: Floats, second: Floats) -> Floats:
    """The furthest that a corner moved along either axis, whichever corner each box starts from."""
    return np.asarray(np.min([np.abs(np.roll(first, 2 * turn, 1) - second).max(1) for turn in range(4)], 0))


def _describe(boxes: Floats) -> np.ndarray:
    shown = boxes * (1, 1, 1, 1, 180 / np.pi)
    return np.array(
        ["({:.1f}, {:.1f}) {:.1f}×{:.1f} at {:.1f}°".format(*box) for box in shown.tolist()], object
    )
