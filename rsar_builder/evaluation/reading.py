"""The two sides of an evaluation, with their images numbered alike."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path, PurePosixPath

import numpy as np

from rsar_builder.errors import ConfigError, FormatError, WorkspaceError
from rsar_builder.formats.contents import DECIMALS, ReleasedImage
from rsar_builder.formats.dota.read import read_dota_folder
from rsar_builder.formats.dota.write import dota_word
from rsar_builder.formats.manifest import is_release
from rsar_builder.formats.text import read_text
from rsar_builder.formats.yolo.read import MOST_SHARE
from rsar_builder.geometry.boxes import Floats, Names, corners, from_horizontal
from rsar_builder.images.examine import examine
from rsar_builder.images.info import IMAGE_SUFFIXES, ImageFile
from rsar_builder.metrics import Boxes
from rsar_builder.snapshot import Snapshot, first_sightings
from rsar_builder.workspace import Workspace
from rsar_builder.workspace.folder import CONFIG_NAME
from rsar_builder.workspace.inventory import PEOPLES_ORIGINS, UNLABELLED

_FARTHEST = 10**7

View = tuple[ImageFile, tuple[int, int]]
"""An image, and where its top-left corner lies in the scene that the truth speaks of."""


@dataclass(frozen=True)
class Truth:
    stems: dict[str, int]
    """Each image's number in `boxes.image`."""
    boxes: Boxes


@dataclass(frozen=True)
class Candidate:
    """The labels on the truth's images."""

    sources: dict[int, str]
    """The images that it covers, each with its source's name or an empty one."""
    labels: Boxes
    unchanged: Boxes | None
    """The sources' horizontal boxes, where they are known."""
    view: Callable[[int, Floats], View | None]
    """A picture that shows a point of an image, if there is one."""
    notes: list[str] = field(default_factory=list)


def read_truth(folder: Path, only: Path | None) -> Truth:
    wanted = None
    if only:
        try:
            names = [line.strip() for line in read_text(only).splitlines()]
        except FormatError as error:
            raise FormatError(f"{only}: {error}") from error
        wanted = {*names, *(word for name in names for word in name.split())}
        paths = [PurePosixPath(name.replace("\\", "/")) for name in wanted]
        wanted |= {path.stem for path in paths if path.suffix.lower() in {*IMAGE_SUFFIXES, ".txt"}}
    truth = _read_dota(folder, wanted)
    if not truth.stems:
        raise ConfigError(f"{only} names no image of {folder}. List one image's name on each line.")
    return truth


def read_candidate(folder: Path, truth: Truth, source: str | None, images: Path | None) -> Candidate:
    if (folder / CONFIG_NAME).is_file():
        with Workspace(folder) as workspace:
            return _ours(Snapshot.of_workspace(workspace), folder, truth, source)
    if is_release(folder):
        return _ours(Snapshot.of_release(folder), folder, truth, source)
    if source:
        raise ConfigError(
            f"{folder} is neither a workspace nor a release, so it has no sources. Drop --source."
        )
    given = _read_dota(folder, set(truth.stems))
    numbers = np.array([truth.stems[stem] for stem in given.stems], np.int64)
    stems = dict(zip(numbers.tolist(), given.stems, strict=True))
    beside = folder.resolve().with_name("images")
    places = [images] if images else [folder, beside]

    @cache
    def pictures() -> dict[str, Path]:
        paths = (path for place in reversed(places) for path in place.rglob("*"))
        return {path.stem: path for path in paths if path.suffix.lower() in IMAGE_SUFFIXES}

    def view(image: int, _: Floats) -> View | None:
        path = pictures().get(stems[image])
        return (examine(path).file, (0, 0)) if path else None

    return Candidate(
        dict.fromkeys(stems, ""), replace(given.boxes, image=numbers[given.boxes.image]), None, view
    )


def _read_dota(folder: Path, wanted: set[str] | None) -> Truth:
    files = read_dota_folder(folder)
    if not files:
        raise FormatError(
            f"{folder} holds no DOTA text files, directly or in `annfiles` folders. Pass one that does."
        )
    files = [each for each in files if wanted is None or each.image in wanted]
    stems: dict[str, int] = {}
    for number, each in enumerate(files):
        if each.faults:
            raise FormatError(
                f"{each.file}, {each.faults[0]}. Correct that line: leaving it out would move the scores. "
                "If the file holds no labels, move it away."
            )
        if (first := stems.setdefault(each.image, number)) != number:
            raise FormatError(
                f"{files[first].file} and {each.file} label the same image. Pass a folder with only one."
            )
    shapes = [shape for each in files for shape in each.shapes]
    boxes = Boxes.of(
        np.repeat(np.arange(len(files)), [len(each.shapes) for each in files]),
        [shape.outline for shape in shapes],
        _as_words(shape.class_name for shape in shapes),
        difficult=[shape.difficult for shape in shapes],
    )
    if (far := boxes.image[np.abs(boxes.corners).max((1, 2)) > _FARTHEST]).size:
        raise FormatError(f"{files[far[0]].file} has a coordinate beyond ±{_FARTHEST:,} pixels. Correct it.")
    if len(boxes) and np.abs(boxes.corners[:, 1:]).max() <= MOST_SHARE:
        raise FormatError(
            f"{files[boxes.image[0]].file} holds shares of an image's size, as YOLO files do. "
            "Pass DOTA files in pixels: `rsar ingest` and `rsar release` make them from any format."
        )
    return Truth(stems, boxes)


def _as_words(classes: Iterable[str]) -> Names:
    """Class names as DOTA text spells them, and without letter case."""
    word = cache(lambda name: dota_word(name.casefold()))
    return np.array([word(name) for name in classes], object)


def _ours(snapshot: Snapshot, folder: Path, truth: Truth, source: str | None) -> Candidate:
    images, boxes = snapshot.contents.images, snapshot.contents.boxes
    names = sorted({image.source for image in images})
    if source and source not in names:
        raise ConfigError(f"{folder} has no source {source!r}. Choose among {', '.join(names)}.")
    number = np.array(
        [truth.stems.get(_name_in_truth(image, truth, source), -1) for image in images], np.int64
    )
    notes = []
    if (waiting := boxes.origin == UNLABELLED).any():
        if waiting.all():
            raise WorkspaceError(f"{folder} has no rotated boxes yet. Run `rsar label` first.")
        number[boxes.image[waiting]] = -1
        notes.append(f"The images of {waiting.sum():,} unlabelled boxes are left out. Run `rsar label`.")
    renamed = (image for image, key in zip(images, number, strict=True) if key < 0 and not source)
    if clash := next((image for image in renamed if _is_namesake(image, truth)), None):
        notes.append(
            f"The source {clash.source!r} shares file names with an earlier one. "
            "If the truth is that source's, pass it with --source."
        )

    # Truth that names a whole scene is compared with that scene's tiles put back together.
    in_scene = np.array([bool(image.tile_of) and image.stem not in truth.stems for image in images], bool)
    origins = np.array([(image.x, image.y) for image in images], np.int64).reshape(-1, 2) * in_scene[:, None]
    boxes = boxes[number[boxes.image] >= 0]
    boxes = boxes[first_sightings(boxes) | ~in_scene[boxes.image]]
    offsets, classes = origins[boxes.image, None], _as_words(boxes.classes)
    if by_people := int(np.isin(boxes.origin, PEOPLES_ORIGINS).sum()):
        notes.append(
            f"{by_people:,} of the {len(boxes):,} labels are people's, from a source or from review."
        )

    def view(image: int, point: Floats) -> View:
        rows = np.flatnonzero(number == image)
        centres = origins[rows] + [(images[row].width / 2, images[row].height / 2) for row in rows]
        row = int(rows[np.abs(centres - point).max(1).argmin()])
        return snapshot.file(row), (int(origins[row, 0]), int(origins[row, 1]))

    return Candidate(
        sources={key: image.source for key, image in zip(number.tolist(), images, strict=True) if key >= 0},
        labels=Boxes.of(
            number[boxes.image],
            corners(boxes.boxes).round(DECIMALS) + offsets,
            classes,
            np.nan_to_num(boxes.expected_iou, nan=1.0),
        ),
        unchanged=Boxes.of(
            number[boxes.image], corners(from_horizontal(boxes.horizontal)) + offsets, classes
        ),
        view=view,
        notes=notes,
    )


def _name_in_truth(image: ReleasedImage, truth: Truth, source: str | None) -> str:
    if source and image.source != source:
        return ""
    names = [image.stem, image.tile_of or "", PurePosixPath(image.source_file).stem if source else ""]
    return next((name for name in names if name in truth.stems), "")


def _is_namesake(image: ReleasedImage, truth: Truth) -> bool:
    own = PurePosixPath(image.source_file).stem
    return own in truth.stems and own != (image.tile_of or image.stem)
