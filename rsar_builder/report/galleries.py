"""The page's chips: small grey JPEGs, with the boxes as vector outlines that stay sharp in print."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from rsar_builder.drawing import chip_window, encode
from rsar_builder.errors import ImageError
from rsar_builder.formats.contents import ReleasedBoxes
from rsar_builder.geometry.boxes import Floats, Integers, corners, from_horizontal
from rsar_builder.images.crop import crop
from rsar_builder.images.scene import Scene, open_scene
from rsar_builder.snapshot import Snapshot
from rsar_builder.workspace.inventory import PSEUDO_LABEL

CHIP = 160
ROW = 8
_PAIRS = 48  # before and after, shared out among the classes in whole rows
_LEAST_CERTAIN = 3 * ROW


@dataclass(frozen=True)
class Chip:
    jpeg: bytes
    image: str
    class_name: str
    expected_iou: float
    before: Floats
    """(4, 2): the source's box in the chip."""
    after: Floats | None
    """The rotated box, where there is one yet."""


def sample_rows(by_class: dict[str, Integers]) -> dict[str, Integers]:
    """Objects drawn at random, the same every time, from the commonest classes."""
    shown = set(sorted(by_class, key=lambda name: -len(by_class[name]))[: 2 * _PAIRS // ROW])
    each = ROW * int(np.clip(_PAIRS // ROW // max(len(shown), 1), 1, 3))
    rng = np.random.default_rng(0)
    return {name: rng.permutation(rows)[:each] for name, rows in by_class.items() if name in shown}


def least_certain_rows(objects: ReleasedBoxes) -> Integers:
    rows = np.flatnonzero((objects.origin == PSEUDO_LABEL) & np.isfinite(objects.expected_iou))
    return rows[np.argsort(objects.expected_iou[rows], kind="stable")[:_LEAST_CERTAIN]]


def cut_chips(snapshot: Snapshot, objects: ReleasedBoxes, rows: Iterable[int]) -> dict[int, Chip]:
    """By row. An object whose image can no longer be read has none."""
    chips = {}
    wanted = np.array(sorted(set(rows)), np.int64)
    for image in np.unique(objects.image[wanted]).tolist():
        try:
            with open_scene(snapshot.file(image)) as scene:
                # From the top down, which is the quick way through a large scene.
                here = sorted(
                    wanted[objects.image[wanted] == image], key=lambda row: objects.horizontal[row, 1]
                )
                for row in here:
                    chips[int(row)] = _chip(scene, snapshot.contents.images[image].stem, objects, row)
        except (ImageError, OSError):
            continue
    return chips


def _chip(scene: Scene, stem: str, objects: ReleasedBoxes, row: int) -> Chip:
    before, after = corners([from_horizontal(objects.horizontal[row])[0], objects.boxes[row]])
    both = np.concatenate([before, after])
    window = chip_window([*np.nanmin(both, 0), *np.nanmax(both, 0)], CHIP, margin=1.35)
    return Chip(
        encode(crop(scene, window, fill=0), ".jpg"),
        stem,
        objects.classes[row],
        float(objects.expected_iou[row]),
        window.points_in_window(before),
        window.points_in_window(after) if np.isfinite(after).all() else None,
    )
