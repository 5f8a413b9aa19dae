"""What stays the same from one ingest to the next: which image a file is, and which object a box is."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import count

import numpy as np

from rsar_builder.geometry.boxes import corners, from_horizontal
from rsar_builder.ingest.names import fold, folder_of, key_of, stem_of
from rsar_builder.workspace.sources import SourceBox, StoredImage, StoredObject

_SAME_PIXELS = 0.05  # a box that moves less has only been rounded or converted
_LEAST_IOU = 0.3  # a box that overlaps its old self less is another object


class Departed:
    """Images whose file is gone. One that was moved, renamed or converted is claimed by its new file."""

    def __init__(self, images: Iterable[StoredImage], source: str) -> None:
        self._by_clue: dict[tuple[str | None, str | None], list[StoredImage]] = defaultdict(list)
        self._claimed: set[int] = set()
        for image in images:
            key = key_of(image.placement.file)
            self._by_clue[image.sha256, key].append(image)
            self._by_clue[image.sha256, None].append(image)
            if image.placement.source == source:
                self._by_clue[None, key_of(image.placement.file) + folder_of(image.placement.file)].append(
                    image
                )

    def claim(self, name: str, sha256: str) -> StoredImage | None:
        if not self._by_clue:
            return None
        for clue in (sha256, key_of(name)), (sha256, None), (None, key_of(name) + folder_of(name)):
            for image in self._by_clue.get(clue, []):
                if image.id not in self._claimed:
                    self._claimed.add(image.id)
                    return image
        return None


class Stems:
    """Gives out images' names in releases. The first to come keeps its own, whatever comes later."""

    def __init__(self, taken: Iterable[str]) -> None:
        self._taken = set(map(fold, taken))
        self._numbers: dict[str, Iterator[int]] = defaultdict(lambda: count(2))

    def take(self, source: str, name: str) -> str:
        stem = stem_of(name).replace("\\", "_")
        if fold(stem) in self._taken:
            prefix = re.sub(r"[^\w-]", "_", source)
            stem = prefixed = f"{prefix}_{stem}"
            while fold(stem) in self._taken:
                stem = f"{prefixed}_{next(self._numbers[prefixed])}"
        self._taken.add(fold(stem))
        return stem


def match_objects(
    stored: Sequence[StoredObject], boxes: Sequence[SourceBox]
) -> list[tuple[StoredObject | None, SourceBox | None]]:
    """Pairs an image's objects with its boxes by geometry. None on one side: the other is new, or gone."""
    objects = sorted(stored, key=lambda each: not each.present)
    pairs: list[tuple[StoredObject | None, SourceBox | None]] = []
    # The whole box first, so that two classes on one spot do not change places; then its geometry.
    for fields in len(SourceBox._fields), 2:
        waiting = defaultdict(list)
        for each in reversed(objects):
            waiting[each.box[:fields]].append(each)
        unmatched = []
        for box in boxes:
            if same := waiting[box[:fields]]:
                pairs.append((same.pop(), box))
            else:
                unmatched.append(box)
        objects, boxes = [each for same in waiting.values() for each in reversed(same)], unmatched
    partners = _by_overlap(objects, boxes) if objects and boxes else {}
    taken = set(partners.values())
    pairs += [
        (objects[partners[place]] if place in partners else None, box) for place, box in enumerate(boxes)
    ]
    return pairs + [(each, None) for place, each in enumerate(objects) if place not in taken]


def has_moved(old: SourceBox, new: SourceBox) -> bool:
    if old[:2] == new[:2]:
        return False
    if (old.origin is None) != (new.origin is None):
        return True
    before, after = corners([_rectangle(old), _rectangle(new)])
    return bool(np.abs(before[:, None] - after).max(2).min(1).max() > _SAME_PIXELS)


def _rectangle(box: SourceBox) -> Sequence[float]:
    return list(np.array(box.rotated, float) if box.origin else from_horizontal(box.horizontal)[0])


def _by_overlap(objects: Sequence[StoredObject], boxes: Sequence[SourceBox]) -> dict[int, int]:
    """The place in `objects` for each place in `boxes` that has one, best overlaps first."""
    from rsar_builder.geometry.overlap import overlapping, polygons

    old = polygons(from_horizontal([each.box.horizontal for each in objects]))
    rows, columns, iou = overlapping(old, polygons(from_horizontal([box.horizontal for box in boxes])))
    partners: dict[int, int] = {}
    taken = set()
    for overlap, row, column in sorted(zip((-iou).tolist(), rows.tolist(), columns.tolist(), strict=True)):
        if -overlap >= _LEAST_IOU and column not in partners and row not in taken:
            partners[column] = row
            taken.add(row)
    return partners
