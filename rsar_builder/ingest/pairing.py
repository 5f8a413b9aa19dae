"""Pairing images with their labels, and accounting for those of each that are left over."""

import re
from collections import defaultdict
from dataclasses import dataclass

from rsar_builder.config.section import Split
from rsar_builder.config.sources import Source
from rsar_builder.errors import SourceError
from rsar_builder.formats.records import ImageLabels
from rsar_builder.ingest.finding import ImageFinder, leaves_source
from rsar_builder.ingest.ledger import LINK_LEAVES, Ledger, Refusal
from rsar_builder.ingest.listing import Entry, Listing, keeps_to_source
from rsar_builder.ingest.names import folder_of, folder_split, key_of, printable
from rsar_builder.ingest.reading import Reading

_CONFLICT = "conflicting labels"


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
    follows_links = source.follow_links or not keeps_to_source([each[0].image for each in claims.values()])
    labelled_folders = {folder_of(name) for name in claims}
    if reading.format == "yolo" and listing.path.is_dir():
        for image in _unmentioned(listing, ledger):
            if image.name not in claims and folder_of(image.name) in labelled_folders:
                claims[image.name] = [Pair(image, ImageLabels(listing.path, image.name), "", set())]
    pairs = []
    for image in listing.images:
        if found := claims.get(image.name):
            pair = _merged(found)
            if refusal := _refusal(pair, found, follows_links):
                ledger.add("image", image.name, *refusal, pair.labels.box_count)
            else:
                pairs.append(pair)
        # Other folders that happen to lie near a label file are no part of the source.
        elif source.images or listing.root == listing.path or folder_of(image.name) in labelled_folders:
            ledger.add("image", image.name, "no labels", "No label names it, so it may hold objects.")
    conflicts = [each for each in ledger.set_aside if each.reason == _CONFLICT]
    if len(conflicts) > len(pairs):
        raise SourceError(
            f"{listing.path} labels its images in more than one way. For {conflicts[0].file}, "
            f"{conflicts[0].detail} Pass the one label file or folder to read."
        )
    empty = [pair.image.name for pair in pairs if not pair.labels.box_count]
    if empty and reading.format != "release":
        ledger.note(
            f"Images with no box are taken as background ({len(empty):,}, such as {empty[0]}). "
            "Remove any that nobody has labelled yet."
        )
    return pairs


def _claims(listing: Listing, reading: Reading, ledger: Ledger) -> dict[str, list[Pair]]:
    """For each image's name, the labels that are meant for it."""
    finder = ImageFinder(listing.images, reading)
    claims: dict[str, list[Pair]] = defaultdict(list)
    missing = set()
    for entry, labels in reading.labels:
        split = labels.split or folder_split(entry.name)
        found = finder.find(entry, labels, split)
        if isinstance(found, Entry):
            claims[found.name].append(Pair(found, labels, entry.name, {split} if split else set()))
        elif (case := (labels.image, *_boxes(labels))) not in missing:
            missing.add(case)
            # A release lists these, and the folders of a label's author are nobody's business.
            name = re.split(r"[/\\]", labels.image)[-1] if leaves_source(labels.image) else labels.image
            detail = f"{entry.name} names it. {found.detail} --images DIR tells where the images are."
            ledger.add("image", name or entry.name, found.reason, detail, labels.box_count)
    return claims


def _unmentioned(listing: Listing, ledger: Ledger) -> list[Entry]:
    """YOLO's background images have no label file: none of another format, and none that was set aside."""
    mentioned = {key_of(entry.name) for entry in listing.labels if entry.suffix != ".txt"}
    mentioned |= {key_of(each.file) for each in ledger.set_aside}
    return [image for image in listing.images if key_of(image.name) not in mentioned]


def _merged(pairs: list[Pair]) -> Pair:
    """The fullest of an image's labels, with the splits of them all."""
    if len(pairs) == 1:
        return pairs[0]
    best = max(
        pairs, key=lambda pair: (len(pair.labels.shapes), pair.labels.box_count, bool(pair.labels.error))
    )
    best.splits = {split for pair in pairs for split in pair.splits}
    return best


def _refusal(pair: Pair, rivals: list[Pair], follows_links: bool) -> Refusal | None:
    if pair.image.leaves and not follows_links:
        return LINK_LEAVES
    if printable(pair.image.name) != pair.image.name:
        return Refusal("name is not Unicode", "Rename it, or unpack its archive with the right encoding.")
    if pair.labels.error:
        return Refusal("its labels are unreadable", f"{pair.label_file}: {pair.labels.error}")
    for rival in rivals:
        if rival is not pair and rival.labels.shapes and _boxes(rival.labels) != _boxes(pair.labels):
            return Refusal(_CONFLICT, f"{pair.label_file} and {rival.label_file} have different boxes.")
    return None


def _boxes(labels: ImageLabels) -> list[tuple[float, ...]]:
    return sorted(shape.box for shape in labels.shapes)
