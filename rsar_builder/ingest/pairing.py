"""Giving each label its image, and accounting for the labels and images that are left over."""

import os
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import takewhile
from operator import eq
from pathlib import Path

from rsar_builder.config.section import Split
from rsar_builder.config.sources import Source
from rsar_builder.errors import SourceError
from rsar_builder.formats.records import ImageLabels
from rsar_builder.formats.splits import split_of
from rsar_builder.ingest.ledger import FOLLOW_LINKS, LINK_LEAVES, Ledger
from rsar_builder.ingest.listing import Entry, Listing, keeps_to_source
from rsar_builder.ingest.names import fold, folder_of, key_of, printable, telling_words
from rsar_builder.ingest.reading import Reading

_LEAVES = re.compile(r"^([a-z]:|[a-z]+://|[/~])|(^|/)\.\.(/|$)")


@dataclass(slots=True)
class Pair:
    image: Entry
    labels: ImageLabels
    label_file: str
    splits: set[Split]
    """Those that its label files are in."""


def pair_up(listing: Listing, reading: Reading, source: Source, ledger: Ledger) -> list[Pair]:
    """The images whose labels are known, in order of name."""
    for name, cause in listing.unreadable:
        ledger.add("file", name, "unreadable file", f"{cause}.")
    for entry, cause in reading.failures:
        ledger.add("file", entry.name, "unreadable labels", cause)
    claims = _claims(listing, reading, ledger)
    refuses_links = not source.follow_links and keeps_to_source(
        [each for each in listing.images if each.name in claims]
    )
    labelled_folders = {folder_of(name) for name in claims}
    # YOLO has no file for a background image. An image with any file of its name is not that.
    spoken_of = {key_of(entry.name) for entry in listing.labels if entry.suffix != ".txt" or entry.leaves}
    spoken_of |= {key_of(name) for name, _ in listing.unreadable} | {
        key_of(entry.name) for entry, _ in reading.failures
    }
    spoken_of |= {key_of(each.file) for each in ledger.set_aside}
    pairs, conflicts = [], []
    for image in listing.images:
        found = claims.get(image.name, [])
        is_near = folder_of(image.name) in labelled_folders
        if (
            not found
            and reading.format == "yolo"
            and is_near
            and listing.path.is_dir()
            and key_of(image.name) not in spoken_of
        ):
            found = [Pair(image, ImageLabels(listing.path, image.name), "", set())]
        if not found:
            if is_near or listing.root == listing.path or source.images:
                ledger.add("image", image.name, "no labels", "No label names it, so it may hold objects.")
            continue
        pair, rival = _merged(found)
        if image.leaves and refuses_links:
            reason, detail = LINK_LEAVES, FOLLOW_LINKS
        elif printable(image.name) != image.name:
            reason, detail = (
                "name is not Unicode",
                "Rename it, or unpack its archive with the right encoding.",
            )
        elif pair.labels.error:
            reason, detail = "its labels are unreadable", f"{pair.label_file}: {pair.labels.error}"
        elif rival:
            reason, detail = (
                "conflicting labels",
                f"{pair.label_file} and {rival.label_file} give it different boxes.",
            )
            conflicts.append(f"{pair.label_file} and {rival.label_file}")
        else:
            pairs.append(pair)
            continue
        ledger.add("image", image.name, reason, detail, pair.labels.box_count)
    if len(conflicts) > len(pairs):
        raise SourceError(
            f"{listing.path} labels the same images in more than one way, as in {conflicts[0]}. "
            "Pass the one label file or folder to read."
        )
    return pairs


def _claims(listing: Listing, reading: Reading, ledger: Ledger) -> dict[str, list[Pair]]:
    """For each image's name, the labels that are meant for it."""
    by_key: dict[str, list[Entry]] = defaultdict(list)
    for image in listing.images:
        by_key[key_of(image.name)].append(image)
    keys = [key_of(labels.image) for _, labels in reading.labels]
    claimed = set(keys)
    claims: dict[str, list[Pair]] = defaultdict(list)
    missing: dict[str, tuple[str, str, int]] = {}
    for key, (entry, labels) in zip(keys, reading.labels, strict=True):
        written = fold(labels.other_name or labels.image)
        if key not in by_key and key_of(written) not in claimed:
            key = key_of(written)
        images = _nearest(by_key.get(key) or _by_number(key, by_key), entry, labels)
        if len(images) == 1:
            split = labels.split or split_of(entry.name.split("/")[:-1])
            claims[images[0].name].append(Pair(images[0], labels, entry.name, {split} if split else set()))
            continue
        if images:
            reason, detail = (
                "several images of its name",
                f"It may mean {images[0].name} or {images[1].name}. Pass --images DIR.",
            )
        elif _LEAVES.search(fold(labels.image)):
            reason, detail = (
                "path leaves the source",
                "Only files inside the source are read. Pass --images DIR.",
            )
        else:
            reason, detail = (
                "missing image",
                "It is not in the source. If it is elsewhere, pass --images DIR.",
            )
        # The last part alone: a label's absolute path is its author's own business.
        name = labels.image if reason == "missing image" else re.split(r"[/\\]", labels.image)[-1]
        missing.setdefault(name or entry.name, (reason, f"{entry.name} names it. {detail}", labels.box_count))
    for name, (reason, detail, boxes) in missing.items():
        ledger.add("image", name, reason, detail, boxes)
    return claims


def _by_number(key: str, by_key: dict[str, list[Entry]]) -> list[Entry]:
    """A spreadsheet turns the name 000012 into the number 12."""
    if not key.isdecimal() or key.startswith("0"):
        return []
    return [image for width in range(len(key) + 1, 13) for image in by_key.get(key.zfill(width), [])]


def _nearest(images: Sequence[Entry], entry: Entry, labels: ImageLabels) -> Sequence[Entry]:
    """Of images with one stem, those that best fit the path in the label and the label's own place."""
    if len(images) < 2:
        return images
    written = fold(labels.image).split("/")[::-1]
    names = {
        written[0],
        fold(labels.other_name or ""),
        fold(entry.name).rpartition("/")[2].rpartition(".")[0],
    }

    def fit(image: Entry) -> tuple[object, ...]:
        parts = fold(image.path).split("/")[::-1]
        return (
            len(list(takewhile(bool, map(eq, written[1:], parts[1:])))),
            labels.split is not None and labels.split == split_of(image.name.split("/")[:-1]),
            -_distance(os.path.dirname(entry.path), os.path.dirname(image.path)),  # noqa: PTH120
            image.name.rpartition("/")[2].rpartition(".")[0] == labels.image,
            parts[0] in names,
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


def _merged(pairs: list[Pair]) -> tuple[Pair, Pair | None]:
    """One pair for an image that several files label, and another that disagrees with it, if any."""
    if len(pairs) == 1:
        return pairs[0], None
    best = max(
        pairs, key=lambda pair: (len(pair.labels.shapes), pair.labels.box_count, bool(pair.labels.error))
    )
    best.splits = {split for pair in pairs for split in pair.splits}
    boxes = sorted(shape.box for shape in best.labels.shapes)
    others = (pair for pair in pairs if pair.labels.shapes)
    return best, next(
        (pair for pair in others if sorted(shape.box for shape in pair.labels.shapes) != boxes), None
    )
