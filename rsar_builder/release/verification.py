"""`verify`: checking a release, or a DOTA-layout set that we did not make, with no workspace."""

import hashlib
import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from rsar_builder.errors import ReleaseError
from rsar_builder.files import hash_file
from rsar_builder.formats.contents import DECIMALS, Contents
from rsar_builder.formats.dota.write import dota_files, dota_names
from rsar_builder.formats.manifest import (
    IMAGES_TABLE,
    MANIFEST,
    OBJECTS_TABLE,
    Manifest,
    is_release,
    read_manifest,
    seal,
)
from rsar_builder.formats.parquet import read_contents
from rsar_builder.formats.records import ImageLabels
from rsar_builder.geometry.boxes import corners
from rsar_builder.images.parallel import map_ahead
from rsar_builder.memory import collecting_seldom
from rsar_builder.progress import track
from rsar_builder.release.checks import Decoded, Problem, check_geometry, decode_images, leaks_between
from rsar_builder.release.description import count_splits
from rsar_builder.release.dota_set import read_entries, read_labels
from rsar_builder.release.selection import count_exclusions

# By Ultralytics, by file managers, and by Git or Hugging Face's client where the release is published.
_LEFT_BY_TOOLS = re.compile(
    r"(.*/)?(labels\.cache|\.DS_Store|\._[^/]*|Thumbs\.db|desktop\.ini)"
    r"|\.gitattributes|(\.git|\.cache/huggingface)/.*"
)


@dataclass(frozen=True)
class Verification:
    path: Path
    version: str | None
    """None for a set that we did not make, which has no checksums or counts to check."""
    images: int
    boxes: int
    ok: bool
    faults: list[Problem]
    warnings: list[Problem]


def verify(path: str | os.PathLike[str], quick: bool = False) -> Verification:
    """Checks files, geometry, counts and leaks. `quick` decodes no image, and so compares no pixels."""
    folder = Path(path).resolve()
    problems: list[Problem] = []
    check = _check_release if is_release(folder) else _check_dota_set
    with collecting_seldom():
        version, images, boxes = check(folder, quick, problems)
    faults = [each for each in problems if each.is_fault]
    return Verification(
        folder, version, images, boxes, not faults, faults, [each for each in problems if not each.is_fault]
    )


def _check_release(folder: Path, quick: bool, problems: list[Problem]) -> tuple[str | None, int, int]:
    try:
        manifest = read_manifest(folder)
    except ReleaseError as error:
        problems.append(Problem("files", MANIFEST, str(error).removeprefix(f"{folder / MANIFEST} ")))
        return None, 0, 0
    present = _check_listing(folder, manifest, problems)
    # Decoding an image hashes it too, so each is read once.
    pictures = [name for name in present if "/images/" in name]
    problems += _check_sums(folder, manifest, [name for name in present if "/images/" not in name], {})
    if {each.file for each in problems} & {IMAGES_TABLE, OBJECTS_TABLE}:
        problems += _check_sums(folder, manifest, pictures, {})
        return manifest.version, 0, 0
    contents = read_contents(folder)
    names = [image.path for image in contents.images]
    sizes = np.array([(image.width, image.height) for image in contents.images], float)
    decoded, undecoded = ({}, []) if quick else decode_images(folder, names)
    hashed = {names[row]: each.sha256 for row, each in decoded.items()}
    problems += _check_sums(folder, manifest, pictures, hashed)
    damaged = {each.file for each in problems}
    problems += _check_counts(manifest, contents)
    problems += check_geometry(corners(contents.boxes.boxes), contents.boxes.image, sizes, names)
    if "dota" in manifest.formats and set(contents.boxes.classes) <= set(manifest.classes):
        problems += (each for each in _check_annfiles(folder, manifest, contents) if each.file not in damaged)
    first_tiles: dict[str, int] = {}
    for row, image in enumerate(contents.images):
        if (
            image.tile_of
            and image.split != contents.images[first := first_tiles.setdefault(image.tile_of, row)].split
        ):
            problems.append(Problem("leaks", image.path, f"is cut from the same scene as {names[first]}"))
    if not quick:
        found = [*undecoded, *_check_pixels(decoded, manifest, contents)]
        problems += (each for each in found if each.file not in damaged)
    return manifest.version, len(contents.images), len(contents.boxes)


def _check_listing(folder: Path, manifest: Manifest, problems: list[Problem]) -> list[str]:
    """The manifest's files that are there."""
    text = (folder / MANIFEST).read_bytes()
    if seal(text) != text or manifest.checksum.encode() not in text:
        problems.append(Problem("files", MANIFEST, "was changed"))
    found: set[str] = set()
    for parent, folders, names in os.walk(folder):
        prefix = f"{Path(parent).relative_to(folder).as_posix()}/".removeprefix("./")
        links = [name for name in folders if Path(parent, name).is_symlink()]
        found.update(prefix + name for name in names + links)
    listed = manifest.files
    problems += (Problem("files", name, "is missing") for name in listed if name not in found)
    # With cache="disk", Ultralytics also saves each image as an array beside it.
    arrays = {f"{name.rpartition('.')[0]}.npy" for name in listed if "/images/" in name}
    for name in sorted(found - listed.keys() - arrays - {MANIFEST}):
        if not _LEFT_BY_TOOLS.fullmatch(name):
            problems.append(Problem("files", name, "was added"))
    return [name for name in listed if name in found]


def _check_sums(
    folder: Path, manifest: Manifest, names: list[str], hashed: dict[str, str]
) -> Iterator[Problem]:
    """`hashed` has the checksums that are known already."""

    def check(name: str) -> Problem | None:
        if name not in hashed and not (folder / name).is_file():
            return Problem("files", name, "is no longer a file")
        checksum = hashed.get(name) or hash_file(folder / name)
        return None if checksum == manifest.files[name] else Problem("files", name, "was changed")

    return filter(None, track(map_ahead(check, names, batch=64), "Checking files", len(names)))


def _check_counts(manifest: Manifest, contents: Contents) -> Iterator[Problem]:
    """What the manifest says must be what the tables hold, and all of each source must be accounted for."""
    held = count_splits(contents)
    for split in sorted({*held, *manifest.splits}):
        if held.get(split) != manifest.splits.get(split):
            yield Problem("counts", MANIFEST, f"its counts for {split} are not those of the tables")
    pictures = Counter(image.path for image in contents.images)
    listed = Counter(name for name in manifest.files if "/images/" in name)
    for name in sorted((pictures - listed) + (listed - pictures)):
        yield Problem("counts", name, f"is not in both {MANIFEST} and {IMAGES_TABLE}, once")
    for name in sorted(set(contents.boxes.classes) - set(manifest.classes)):
        yield Problem("counts", OBJECTS_TABLE, f"has the class {name!r}, which the manifest lacks")

    scenes = Counter(source for source, _ in {(image.source, image.source_file) for image in contents.images})
    objects = Counter(contents.of_boxes("source")[np.unique(contents.boxes.object_id, return_index=True)[1]])
    images_out, boxes_out = count_exclusions(manifest.exclusions)
    for name in sorted({*scenes, *boxes_out} - {source.name for source in manifest.sources}):
        yield Problem("counts", MANIFEST, f"does not list the source {name}")
    for source in manifest.sources:
        for noun, tally, released, excluded in (
            ("images", source.images, scenes[source.name], images_out[source.name]),
            ("boxes", source.boxes, objects[source.name], boxes_out[source.name]),
        ):
            total = tally.found + tally.added
            if (total, tally.released, tally.excluded) != (released + excluded, released, excluded):
                yield Problem(
                    "counts",
                    MANIFEST,
                    f"{source.name} had {total:,} {noun} ({tally.released:,} released, {tally.excluded:,} "
                    f"excluded), but the release holds {released:,} and gives reasons for {excluded:,}",
                )


def _check_annfiles(folder: Path, manifest: Manifest, contents: Contents) -> Iterator[Problem]:
    boxes, words = contents.boxes, dota_names(manifest.classes)
    points = boxes.corners().reshape(-1, 4, 2)
    written = dota_files(contents, manifest.classes)
    for (_, rows), (name, text) in zip(contents.by_image(), written, strict=True):
        # The usual case needs no parsing. Another machine may round a last digit the other way.
        if hashlib.sha256(text).hexdigest() == manifest.files.get(name):
            continue
        labels = read_labels(folder / name)
        if (
            labels.error
            or labels.faults
            or [(shape.class_name, shape.difficult) for shape in labels.shapes]
            != list(zip(map(words.get, boxes.classes[rows]), boxes.difficult[rows], strict=True))
            or np.abs(labels.corners - points[rows]).max(initial=0) > 2 * 10**-DECIMALS
        ):
            yield Problem("counts", name, f"does not hold the boxes that {OBJECTS_TABLE} lists")


def _check_pixels(decoded: dict[int, Decoded], manifest: Manifest, contents: Contents) -> Iterator[Problem]:
    images = contents.images
    names = [image.path for image in images]
    for row, each in decoded.items():
        if (each.file.width, each.file.height) != (images[row].width, images[row].height):
            yield Problem("geometry", names[row], f"is not the size that {IMAGES_TABLE} gives")
    # Cleaning names one partner of an image that leaks, though it may have several.
    declared = {stem for pair in manifest.kept_leaks for stem in pair}
    for leak in leaks_between(decoded, [image.split for image in images], set(contents.boxes.image.tolist())):
        stems = {images[row].tile_of or images[row].stem for row in (leak.first, leak.second)}
        yield leak.problem(names, is_fault=not stems & declared)


def _check_dota_set(folder: Path, quick: bool, problems: list[Problem]) -> tuple[str | None, int, int]:
    entries = read_entries(folder)

    def within(path: Path) -> str:
        return os.path.relpath(path, folder).replace(os.sep, "/")

    for withheld in sorted({entry.images[0].parent for entry in entries if entry.withheld}):
        problems.append(Problem("files", within(withheld), "has no labels", is_fault=False))
    namesakes: dict[str, list[str]] = defaultdict(list)
    for entry in entries:
        namesakes[entry.stem] += map(within, entry.images)
        if entry.labels is None:
            if not entry.withheld:
                problems.append(Problem("files", within(entry.images[0]), "has no label file"))
            continue
        name = within(entry.labels.file)
        if not entry.images:
            problems.append(Problem("files", name, "has no image"))
        problems += _check_lines(entry.labels, name)
    for first, *others in filter(None, namesakes.values()):
        problems += (
            Problem("files", name, f"has the same stem as {first}", is_fault=False) for name in others
        )

    pictured = [entry for entry in entries if entry.images]
    names = [within(entry.images[0]) for entry in pictured]
    labels = [entry.labels or ImageLabels(entry.images[0], entry.stem) for entry in pictured]
    image = np.array([row for row, each in enumerate(labels) for _ in each.shapes], np.int64)
    sizes = np.full((len(pictured), 2), np.nan)
    if not quick:
        decoded, undecoded = decode_images(folder, names)
        problems += undecoded
        for row, each in decoded.items():
            sizes[row] = each.file.width, each.file.height
        leaks = leaks_between(decoded, [entry.split for entry in pictured], set(image.tolist()))
        problems += (leak.problem(names) for leak in leaks)
    points = np.array([shape.outline for each in labels for shape in each.shapes], float).reshape(-1, 4, 2)
    problems += check_geometry(points, image, sizes, [within(each.file) for each in labels])
    return None, len(pictured), len(image)


def _check_lines(labels: ImageLabels, name: str) -> Iterator[Problem]:
    if labels.error:
        yield Problem("files", name, f"cannot be read: {labels.error}")
    elif labels.faults:
        yield from (Problem("geometry", name, fault) for fault in labels.faults)
    else:
        text = labels.file.read_text("utf-8")
        if text.startswith("\ufeff") or any(len(line.split()) != 10 for line in text.splitlines()):
            message = "is not ten plain fields on every line, as mmrotate needs"
            yield Problem("files", name, message, is_fault=False)
