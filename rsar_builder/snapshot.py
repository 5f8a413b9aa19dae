"""A workspace or a release seen alike, as images with boxes, for scoring and reporting."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from rsar_builder.errors import ConfigError
from rsar_builder.formats.contents import Contents, ReleasedBoxes, ReleasedImage
from rsar_builder.formats.manifest import check_outside_releases
from rsar_builder.geometry.boxes import Flags
from rsar_builder.images.examine import examine
from rsar_builder.images.info import ImageFile
from rsar_builder.workspace import Workspace
from rsar_builder.workspace.inventory import read_images, read_labels


@dataclass(frozen=True)
class Snapshot:
    contents: Contents
    """A workspace's rotated boxes are NaN until `rsar label` has run."""
    file: Callable[[int], ImageFile]
    """The file of the image at that place in `contents.images`."""

    @classmethod
    def of_workspace(cls, workspace: Workspace) -> Self:
        """What stands after cleaning and review."""
        images, labels = list(read_images(workspace).values()), read_labels(workspace)
        listed = [
            ReleasedImage(
                each.stem,
                each.split,
                each.file.suffix,
                each.file.width,
                each.file.height,
                each.source,
                each.name,
            )
            for each in images
        ]
        boxes = ReleasedBoxes(
            image=np.searchsorted([each.id for each in images], labels.image_id),
            object_id=labels.id,
            classes=labels.classes,
            origin=labels.origin,
            difficult=labels.difficult,
            ambiguous=labels.ambiguous,
            cut=np.zeros(len(labels), bool),
            expected_iou=labels.expected_iou,
            horizontal=labels.horizontal,
            boxes=labels.boxes,
        )
        return cls(Contents(listed, boxes), lambda row: images[row].file)

    @classmethod
    def of_release(cls, folder: Path) -> Self:
        from rsar_builder.formats.parquet import read_contents

        contents = read_contents(folder)
        return cls(contents, lambda row: examine(folder / contents.images[row].path).file)


def first_sightings(boxes: ReleasedBoxes) -> Flags:
    """Marks one box of each object: where several tiles show it, a whole one if there is any."""
    whole_first = np.argsort(boxes.cut, kind="stable")
    first = np.zeros(len(boxes), bool)
    first[whole_first[np.unique(boxes.object_id[whole_first], return_index=True)[1]]] = True
    return first


def check_output(path: Path, option: str, suffixes: tuple[str, ...]) -> None:
    """Refuses a file of another kind, and one inside a release, which would make `rsar verify` fail."""
    if path.suffix.lower() not in suffixes:
        raise ConfigError(
            f"{path} does not end in {' or '.join(suffixes)}. Pass a name that does to {option}."
        )
    check_outside_releases(path, option)
