"""Finding which format a source's labels have, and reading them."""

import os
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from itertools import islice
from pathlib import Path

from rsar_builder.config.section import SPLITS
from rsar_builder.config.sources import Source
from rsar_builder.errors import FormatError, SourceError
from rsar_builder.formats.coco.read import read_coco
from rsar_builder.formats.csv import is_table, read_csv
from rsar_builder.formats.dota.read import is_header, read_dota
from rsar_builder.formats.records import ImageLabels
from rsar_builder.formats.text import parse_number, read_fields
from rsar_builder.formats.voc import read_voc
from rsar_builder.formats.yolo.read import MOST_SHARE, read_names, read_yolo
from rsar_builder.ingest.ledger import LINK_LEAVES, Ledger, cause_of
from rsar_builder.ingest.listing import NAMES_SUFFIXES, Entry, Listing, keeps_to_source
from rsar_builder.ingest.names import folder_of, folder_split, key_of
from rsar_builder.ingest.releases import find_releases, read_release
from rsar_builder.progress import track

# Where two formats cover the same images, the earlier is read: it can say more.
_PREFERENCE = ("dota", "voc", "coco", "yolo", "csv")
_BY_SUFFIX = {".xml": "voc", ".json": "coco", ".csv": "csv", ".tsv": "csv"}
_NAMES_FILES = ("classes.txt", "labels.txt", "names.txt", "predefined_classes.txt", "darknet.labels")
_FILES_TO_SNIFF = 20  # of each folder of text files

_NamesFor = Callable[[Path], dict[str, str]]


@dataclass
class Reading:
    format: str
    labels: list[tuple[Entry, ImageLabels]] = field(default_factory=list)
    failures: list[tuple[Entry, str]] = field(default_factory=list)


def read_source(listing: Listing, source: Source, ledger: Ledger) -> Reading:
    """The labels of the format that covers most images, or of the one that `source` names."""
    entries = listing.labels
    if not source.follow_links and keeps_to_source(entries):
        for entry in entries:
            if entry.leaves:
                ledger.add("file", entry.name, *LINK_LEAVES)
        entries = [entry for entry in entries if not entry.leaves]
    keys = {key_of(image.name) for image in listing.images}
    groups, names_for = _by_format(entries, keys), _class_names(entries + listing.companions)
    if releases := find_releases(listing):
        as_dota = _read("dota", groups["dota"], names_for, keys)
        return Reading("release", read_release(releases, listing, as_dota.labels), as_dota.failures)
    formats = [source.format] if source.format else _PREFERENCE
    readings = [_read(name, groups[name], names_for, keys) for name in formats if groups[name]]
    readings = [each for each in readings if each.labels or each.failures]
    if not readings:
        kinds = source.format or "COCO (.json), VOC (.xml), YOLO or DOTA (.txt) or CSV"
        raise SourceError(
            f"{listing.path} has no labels in {kinds} format. "
            "Pass the unpacked folder or the file that has them."
        )
    if len(readings) == 1:
        return readings[0]
    covered = {each.format: _coverage(each, keys) for each in readings}
    best = max(readings, key=lambda each: covered[each.format])
    for other in readings:
        if other is not best and covered[other.format][0]:
            ledger.note(
                f"It also has {other.format} labels, such as {other.labels[0][0].name}, for "
                f"{covered[other.format][0]:,} of its images. "
                f"To read those, run `rsar ingest` on it with --format {other.format}."
            )
    _share_splits(readings, best)
    return best


def _share_splits(readings: list[Reading], best: Reading) -> None:
    """A set in several formats may have its splits in one only, as in the names of its COCO files."""
    told = [(labels.split, key_of(labels.image)) for each in readings for _, labels in each.labels]
    highest = {key: split for split in SPLITS for own, key in told if own == split}
    for entry, labels in best.labels:
        if not (labels.split or folder_split(entry.name)):
            labels.split = highest.get(key_of(labels.image))


def _coverage(reading: Reading, keys: set[str]) -> tuple[int, int]:
    named = {key_of(labels.image) for _, labels in reading.labels if labels.shapes}
    return len(named & keys), 0 if named & keys else len(named)


def _by_format(entries: Sequence[Entry], keys: set[str]) -> dict[str, list[Entry]]:
    groups: dict[str, list[Entry]] = defaultdict(list)
    sidecars: dict[str, list[Entry]] = defaultdict(list)
    for entry in entries:
        if entry.suffix in _BY_SUFFIX:
            groups[_BY_SUFFIX[entry.suffix]].append(entry)
        elif entry.suffix == ".txt" and key_of(entry.name) in keys:
            sidecars[folder_of(entry.name)].append(entry)
        elif entry.suffix == ".txt" and is_table(Path(entry.path)):  # as a spreadsheet saves text with tabs
            groups["csv"].append(entry)
        elif entry.suffix == ".txt" and (found := _sniff(entry)):
            groups[found].append(entry)
    undecided = []
    for files in sidecars.values():
        votes = Counter(islice(filter(None, (_sniff(file) for file in files if file.bytes)), _FILES_TO_SNIFF))
        if votes:
            groups[votes.most_common(1)[0][0]] += files
        else:
            undecided += files
    for name in [name for name in ("dota", "yolo") if groups[name]] or ["yolo"]:
        groups[name] += undecided
    return groups


def _sniff(entry: Entry) -> str | None:
    """`dota` or `yolo`, by the first line of a text file that looks like either."""
    with suppress(FormatError, OSError):
        for _, fields in islice(read_fields(Path(entry.path)), 10):
            with suppress(ValueError):
                if len(fields) >= 5 and not is_header(fields):
                    in_pixels = max(map(parse_number, fields[1:8])) > MOST_SHARE
                    return "dota" if len(fields) >= 8 and (in_pixels or fields[-1][0].isalpha()) else "yolo"
    return None


def _read(format_name: str, entries: Sequence[Entry], names_for: _NamesFor, keys: set[str]) -> Reading:
    readers: dict[str, Callable[[Path], list[ImageLabels]]] = {
        "dota": lambda path: [read_dota(path)],
        "yolo": lambda path: [read_yolo(path, names_for(path.parent))],
        "voc": read_voc,
        "coco": read_coco,
        "csv": read_csv,
    }
    reading = Reading(format_name)
    for entry in track(entries, "Reading labels"):
        try:
            reading.labels += [(entry, labels) for labels in readers[format_name](Path(entry.path))]
        except (FormatError, OSError) as error:
            reading.failures.append((entry, cause_of(error)))
            if key_of(entry.name) in keys:
                reading.labels.append(
                    (entry, ImageLabels(Path(entry.path), entry.name, error=cause_of(error)))
                )
    return reading


def _class_names(entries: Sequence[Entry]) -> _NamesFor:
    """For a folder of YOLO labels, the names from the nearest file that has any."""

    paths = [Path(entry.path) for entry in entries if entry.suffix in NAMES_SUFFIXES]
    paths += [Path(entry.path) for entry in entries if entry.name.lower().rpartition("/")[2] in _NAMES_FILES]

    @cache
    def names_for(folder: Path) -> dict[str, str]:
        for path in sorted(paths, key=lambda path: -len(os.path.commonpath([path, folder]))):
            try:
                if names := read_names(path):
                    return names
            except FormatError as error:
                raise SourceError(f"The class names in {path} cannot be read. {error}") from error
        return {}

    return names_for
