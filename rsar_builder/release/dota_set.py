"""Reading a set in DOTA's layout that we did not make, such as a downloaded RSAR."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from rsar_builder.config.section import Split
from rsar_builder.errors import FormatError, ReleaseError
from rsar_builder.files import hash_file
from rsar_builder.formats.contents import Contents, ReleasedBoxes, ReleasedImage
from rsar_builder.formats.dota.read import find_dota_files, read_dota
from rsar_builder.formats.manifest import is_release
from rsar_builder.formats.records import ImageLabels
from rsar_builder.formats.splits import split_of
from rsar_builder.geometry.boxes import envelope, from_corners
from rsar_builder.images.info import IMAGE_SUFFIXES

_IMAGES = "[iI][mM][aA][gG][eE][sS]/"


@dataclass(frozen=True, slots=True)
class Entry:
    """An image, its label file, or both."""

    split: Split
    stem: str
    images: list[Path]
    """One, if all is well."""
    labels: ImageLabels | None
    withheld: bool
    """Whether no image of its folder has labels, as in a benchmark's test split."""


def read_entries(folder: Path) -> list[Entry]:
    """Each label folder's images lie in `images` beside it, or else in the folder itself."""
    label_files: dict[Path, dict[str, Path]] = defaultdict(dict)
    for path in find_dota_files(folder) if folder.is_dir() else []:
        label_files[path.parent][path.stem] = path
    if not label_files:
        raise ReleaseError(
            f"{folder} is neither a release nor a set in DOTA's layout (SPLIT/images beside SPLIT/annfiles). "
            "Pass a folder such as releases/0.1.0, and unpack an archive first."
        )
    entries: list[Entry] = []
    image_folders = set()
    for label_folder, labels in label_files.items():
        if is_release(release := label_folder.parent.parent):
            raise ReleaseError(f"{folder} is not itself a release. Pass one within it, such as {release}.")
        image_folder = next(label_folder.parent.glob(_IMAGES), label_folder)
        image_folders.add(image_folder)
        split = split_of(label_folder.relative_to(folder.parent).parts)
        entries += _entries(image_folder, labels, split or "train")
    for withheld in sorted(set(folder.glob(f"*/{_IMAGES}")) - image_folders):
        if split := split_of([withheld.parent.name]):
            entries += _entries(withheld, {}, split)
    return entries


def _entries(image_folder: Path, labels: dict[str, Path], split: Split) -> Iterator[Entry]:
    images = defaultdict(list)
    for path in sorted(image_folder.iterdir()):
        if path.suffix.lower() in IMAGE_SUFFIXES and not path.name.startswith("."):
            images[path.stem].append(path)
    for stem in sorted({*labels, *images}):
        yield Entry(
            split, stem, images[stem], read_labels(labels[stem]) if stem in labels else None, not labels
        )


def read_labels(path: Path) -> ImageLabels:
    try:
        return read_dota(path)
    except (FormatError, OSError) as error:
        return ImageLabels(path, path.stem, error=str(error))


def read_as_release(folder: Path) -> tuple[Contents, dict[str, str]]:
    """The set's contents, less the images' sizes, and each image's checksum."""
    entries = read_entries(folder)
    labelled = {row: entry.labels for row, entry in enumerate(entries) if entry.labels}
    for labels in labelled.values():
        if fault := labels.error or next(iter(labels.faults), None):
            raise ReleaseError(f"{labels.file}: {fault}. `rsar verify {folder}` lists all such faults.")
    shapes = [shape for labels in labelled.values() for shape in labels.shapes]
    boxes, unset = from_corners([shape.outline for shape in shapes]), np.zeros(len(shapes), bool)
    images = [ReleasedImage(entry.stem, entry.split, "", 0, 0) for entry in entries]
    contents = Contents(
        images,
        ReleasedBoxes(
            np.array([row for row, labels in labelled.items() for _ in labels.shapes], np.int64),
            np.arange(len(shapes)),
            np.array([shape.class_name for shape in shapes], object),
            np.full(len(shapes), "", object),
            np.array([shape.difficult for shape in shapes], bool),
            unset,
            unset,
            np.full(len(shapes), np.nan),
            envelope(boxes),
            boxes,
        ),
    )
    sums = (hash_file(entry.images[0]) if entry.images else "" for entry in entries)
    return contents, dict(zip((image.path for image in images), sums, strict=True))
