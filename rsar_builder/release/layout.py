"""From a workspace's scenes to a release's images: copied, stretched or cut into tiles."""

from dataclasses import dataclass, replace

import numpy as np

from rsar_builder.config.release import Release
from rsar_builder.formats.contents import Contents, ReleasedBoxes, ReleasedImage
from rsar_builder.geometry.window import Window
from rsar_builder.images.info import ImageFile
from rsar_builder.release.selection import Selection
from rsar_builder.release.tiles import sightings, tile_windows
from rsar_builder.workspace.inventory import Image


@dataclass(frozen=True, slots=True)
class Transfer:
    """How one source image gets into the release."""

    image: Image
    paths: tuple[str, ...]
    windows: tuple[Window, ...]
    """One for each path. None at all for a copy, byte for byte."""


def lay_out(selection: Selection, settings: Release) -> tuple[Contents, list[Transfer]]:
    labels = selection.labels
    starts = np.searchsorted(labels.image_id, [image.id for image in selection.images]).tolist()
    taken = {image.stem.casefold() for image in selection.images}
    images: list[ReleasedImage] = []
    transfers: list[Transfer] = []
    # For each released box: its row of `labels`, its place in `images`, and whether it is cut.
    rows: list[int] = []
    places: list[int] = []
    cuts: list[bool] = []
    for image, start, stop in zip(selection.images, starts, [*starts[1:], len(labels)], strict=True):
        file = image.file
        windows = tile_windows(file, settings)
        drawn = bool(windows) or not _can_be_copied(file, settings)
        suffix = file.suffix
        if drawn:  # only then are the pixel libraries loaded
            from rsar_builder.images.export import export_suffix

            suffix = export_suffix(file, settings.native_depth)
        whole = ReleasedImage(
            image.stem,
            image.split,
            suffix,
            file.width,
            file.height,
            image.source,
            image.name,
            stretch=file.stretch,
            georeference=file.georeference,
        )
        if windows:
            seen = sightings(windows, labels.boxes[start:stop], settings.least_visible)
            rows += (seen.row + start).tolist()
            places += (seen.tile + len(images)).tolist()
            cuts += seen.cut.tolist()
            made = [_tile(whole, window, taken) for window in windows]
        else:
            rows += range(start, stop)
            places += [len(images)] * (stop - start)
            cuts += [False] * (stop - start)
            made, windows = [whole], [Window(0, 0, file.width, file.height)] if drawn else []
        images += made
        transfers.append(Transfer(image, tuple(each.path for each in made), tuple(windows)))

    shown, place, cut = labels[np.array(rows, np.int64)], np.array(places, np.int64), np.array(cuts, bool)
    offsets = np.array([(image.x, image.y) for image in images])[place]
    boxes = ReleasedBoxes(
        place,
        shown.id,
        shown.classes,
        shown.origin,
        shown.difficult | cut,
        shown.ambiguous,
        cut,
        shown.expected_iou,
        shown.horizontal - np.tile(offsets, 2),
        shown.boxes - np.pad(offsets, ((0, 0), (0, 3))),
    )
    return Contents(images, boxes), transfers


def _can_be_copied(file: ImageFile, settings: Release) -> bool:
    if file.stretch:
        return settings.native_depth
    if file.suffix != ".tif":
        return True
    from rsar_builder.images.raster import open_raster

    with open_raster(file) as raster:
        return raster.is_widely_read


def _tile(scene: ReleasedImage, window: Window, taken: set[str]) -> ReleasedImage:
    x, y = int(window.x), int(window.y)
    stem = f"{scene.stem}__{x}_{y}"
    while stem.casefold() in taken:
        stem += "_"
    taken.add(stem.casefold())
    return replace(
        scene,
        stem=stem,
        width=window.columns,
        height=window.rows,
        tile_of=scene.stem,
        x=x,
        y=y,
        georeference=scene.georeference and scene.georeference.shifted(x, y),
    )
