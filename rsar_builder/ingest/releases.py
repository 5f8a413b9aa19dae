"""One of our own releases as a source: each box keeps its origin, so no pseudo-label becomes a person's."""

import hashlib
import math
import re
from collections.abc import Iterator
from pathlib import Path

from rsar_builder.errors import ReleaseError, SourceError
from rsar_builder.formats.dota.write import dota_word
from rsar_builder.formats.manifest import MANIFEST, OBJECTS_TABLE, is_release, read_manifest
from rsar_builder.formats.records import ImageLabels, Shape
from rsar_builder.formats.splits import split_of
from rsar_builder.ingest.listing import Entry, Listing
from rsar_builder.ingest.names import key_of

_UNREAD = re.compile(r"annotations/|\w+/labels/")
_LEVELS_UP = 3  # from train/annfiles/a.txt


def find_releases(listing: Listing) -> list[Path]:
    """The releases that the source is, holds, or is a part of."""
    within = [Path(entry.path).parent for entry in listing.labels if entry.suffix in (".parquet", ".json")]
    folders = dict.fromkeys([*within, listing.path, *listing.path.parents[:_LEVELS_UP]])
    return [folder for folder in folders if is_release(folder)]


def read_release(
    releases: list[Path], listing: Listing, as_dota: list[tuple[Entry, ImageLabels]]
) -> list[tuple[Entry, ImageLabels]]:
    """The released labels. Where there are DOTA files they decide, so that edits to them count."""
    try:
        recorded = [labels for release in releases for labels in _recorded(release)]
        for release in releases:
            _check_unread_labels(release, listing)
    except ReleaseError as error:
        raise SourceError(f"{error} Only a whole one tells pseudo-labels from people's boxes.") from error
    if not as_dota:
        table = Entry(OBJECTS_TABLE, str(releases[0] / OBJECTS_TABLE), ".parquet", 0, 0, False)
        here = {key_of(image.name) for image in listing.images}
        split = split_of([listing.path.stem]) if listing.path.is_file() else None
        if not all(release.is_relative_to(listing.path) for release in releases):
            recorded = [
                each for each in recorded if key_of(each.image) in here and split in (None, each.split)
            ]
        return [(table, labels) for labels in recorded]
    shapes = {(key_of(labels.image), shape.outline): shape for labels in recorded for shape in labels.shapes}
    for _, labels in as_dota:
        for place, shape in enumerate(labels.shapes):
            original = shapes.get((key_of(labels.image), shape.outline), shape._replace(origin="source"))
            renamed = dota_word(original.class_name) != shape.class_name
            name = shape.class_name if renamed else original.class_name
            labels.shapes[place] = original._replace(class_name=name, difficult=shape.difficult)
    return as_dota


def _check_unread_labels(release: Path, listing: Listing) -> None:
    """The tables are read in place of COCO and YOLO files, so an edit to one of those would be lost."""
    checksums = read_manifest(release).files if (release / MANIFEST).is_file() else {}
    unread = {f"{release}/{name}": each for name, each in checksums.items() if _UNREAD.match(name)}
    for entry in listing.labels:
        if not (checksum := unread.get(entry.path)):
            continue
        # Git may have changed its line ends.
        if hashlib.sha256(Path(entry.path).read_bytes().replace(b"\r\n", b"\n")).hexdigest() != checksum:
            raise SourceError(
                f"{entry.path} was edited, and only edits to a release's annfiles can be told from its "
                "pseudo-labels. Undo the edit, or copy the images and these labels out of the release "
                "to have all of their boxes count as people's."
            )


def _recorded(release: Path) -> Iterator[ImageLabels]:
    from rsar_builder.formats.parquet import read_contents

    contents = read_contents(release)
    boxes = contents.boxes
    expected = [None if math.isnan(iou) else iou for iou in boxes.expected_iou.tolist()]
    horizontal, outlines = map(tuple, boxes.horizontal.tolist()), map(tuple, boxes.corners().tolist())
    shapes = list(
        map(Shape, boxes.classes, horizontal, outlines, boxes.difficult.tolist(), boxes.origin, expected)
    )
    for image, rows in contents.by_image():
        yield ImageLabels(release / OBJECTS_TABLE, image.path, shapes[rows], split=image.split)
