"""Finding the image that a label means, among those listed in its source."""

import os
import re
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property, lru_cache
from itertools import takewhile
from operator import eq
from pathlib import Path

from rsar_builder.config.section import Split
from rsar_builder.formats.records import ImageLabels
from rsar_builder.ingest.ledger import Refusal
from rsar_builder.ingest.listing import Entry
from rsar_builder.ingest.names import (
    fold,
    folder_of,
    folder_split,
    key_of,
    stem_of,
    telling_words,
    with_leading_zeros,
)
from rsar_builder.ingest.reading import Reading

_LEAVES = re.compile(r"^([a-z]:|[a-z]+://|[/~])|(^|/)\.\.(/|$)")
_MANY_OF_A_NAME = 16  # as when each scene's folder has an `image.tif`: too many to weigh one by one


class ImageFinder:
    def __init__(self, images: Sequence[Entry], reading: Reading) -> None:
        self._images, self._reading = images, reading
        self._by_key: dict[str, list[Entry]] = defaultdict(list)
        for image in images:
            self._by_key[key_of(image.name)].append(image)

    def find(self, entry: Entry, labels: ImageLabels, split: Split | None) -> Entry | Refusal:
        """The image of `labels`, which `entry` holds and which are in `split`."""
        images = self._named(labels)
        if len(images) > _MANY_OF_A_NAME:
            place = _place(labels.image) or _place(entry.path)
            images = self._by_place.get((place, key_of(images[0].name)), images)
        # Where splits have folders of their own, train's 1.png is not the missing 1.png of val.
        if split and split in self._split_folders:
            images = [image for image in images if folder_split(image.name) in (None, split)]
        images = _nearest(images, entry, labels, split)
        if len(images) == 1:
            return images[0]
        if images:
            return Refusal("several images of its name", f"It may be {images[0].name} or {images[1].name}.")
        if leaves_source(labels.image):
            return Refusal("path leaves the source", "Only files inside the source are read.")
        return Refusal("missing image", "The source has no JPEG, PNG, BMP or TIFF of that name.")

    def _named(self, labels: ImageLabels) -> list[Entry]:
        key = key_of(labels.image)
        if key in self._by_key:
            return self._by_key[key]
        if labels.other_name and (other := key_of(labels.other_name)) not in self._labelled:
            return self._by_key.get(other, [])
        if self._reading.format == "csv":
            return [image for each in with_leading_zeros(key) for image in self._by_key.get(each, [])]
        return []

    @cached_property
    def _labelled(self) -> set[str]:
        return {key_of(labels.image) for _, labels in self._reading.labels}

    @cached_property
    def _split_folders(self) -> set[Split | None]:
        return {folder_split(image.name) for image in self._images}

    @cached_property
    def _by_place(self) -> dict[tuple[str, str], list[Entry]]:
        places = defaultdict(list)
        for image in self._images:
            places[_place(image.path), key_of(image.name)].append(image)
        return places


def leaves_source(written: str) -> bool:
    return bool(_LEAVES.search(fold(written)))


def _place(path: str) -> str:
    """The nearest folder whose name tells more than `images` or `labels` does."""
    return next(filter(telling_words, reversed(fold(path).split("/")[:-1])), "")


def _nearest(images: list[Entry], entry: Entry, labels: ImageLabels, split: Split | None) -> list[Entry]:
    """Of images with one stem, those that best fit the path in the label and the label's own place."""
    if len(images) < 2:
        return images
    name, *folders = reversed(fold(labels.image).split("/"))
    names = name, fold(labels.other_name or "")

    def fit(image: Entry) -> tuple[int, ...]:
        own_name, *own_folders = reversed(fold(image.path).split("/"))
        return (
            len(list(takewhile(bool, map(eq, folders, own_folders)))),
            split is not None and split == folder_split(image.name),
            -_distance(folder_of(fold(entry.path)), folder_of(fold(image.path))),
            labels.image.rpartition("/")[2] in (stem_of(image.name), image.name.rpartition("/")[2]),
            own_name in names,
        )

    fits = [fit(image) for image in images]
    best = max(fits)
    return [image for image, each in zip(images, fits, strict=True) if each == best]


@lru_cache(4096)
def _distance(labels: str, images: str) -> int:
    """How many words part two folders: none for `train/labels` and `train/images`."""
    shared = Path(os.path.commonpath([labels, images]))
    first, second = (telling_words(str(Path(folder).relative_to(shared))) for folder in (labels, images))
    return len(first ^ second)
