"""The two tables that every release has: `images.parquet` and `objects.parquet`."""

from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from pydantic import TypeAdapter

from rsar_builder.config.section import SPLITS, Split
from rsar_builder.errors import ReleaseError
from rsar_builder.formats.contents import Contents, Files, ReleasedBoxes, ReleasedImage
from rsar_builder.formats.manifest import IMAGES_TABLE, OBJECTS_TABLE
from rsar_builder.images.info import Georeference, Stretch

BOX = ("cx", "cy", "w", "h", "theta")
CORNERS = ("x1", "y1", "x2", "y2", "x3", "y3", "x4", "y4")
SOURCE_BOX = ("source_xmin", "source_ymin", "source_xmax", "source_ymax")

IMAGE_COLUMNS = {
    "image": (pa.string(), "The image's stem, unique in the release."),
    "split": (pa.string(), "train, val or test."),
    "file": (pa.string(), "Its path within the release."),
    "width": (pa.int64(), "In pixels."),
    "height": (pa.int64(), "In pixels."),
    "source": (pa.string(), "The source that it came from."),
    "source_file": (pa.string(), "Its path within that source."),
    "tile_of": (pa.string(), "The stem of the scene that it was cut from, if any."),
    "x": (pa.int64(), "The column of its left edge in that scene."),
    "y": (pa.int64(), "The row of its top edge in that scene."),
    "stretch": (pa.string(), "How the source's values map to 8 bits, as JSON."),
    "georeference": (pa.string(), "Its CRS and affine transform, as JSON."),
}
OBJECT_COLUMNS = {
    "image": (pa.string(), "The stem of the box's image."),
    "split": (pa.string(), "train, val or test."),
    "source": (pa.string(), "The source of its image."),
    "object_id": (pa.int64(), "The same in every tile that shows the object."),
    "class": (pa.string(), "The class's name."),
    "origin": (pa.string(), "pseudo_label (unreviewed), source, accepted, adjusted or added."),
    "difficult": (pa.bool_(), "Difficult in the source, ambiguous or cut."),
    "ambiguous": (pa.bool_(), "An annotator could not tell its heading."),
    "cut": (pa.bool_(), "A tile's edge hides part of it."),
    "expected_iou": (pa.float64(), "The IoU that the model expects of a pseudo-label."),
    **dict.fromkeys(
        BOX, (pa.float64(), "The rotated box: pixels, y down, w ≥ h, theta in clockwise radians.")
    ),
    **dict.fromkeys(CORNERS, (pa.float64(), "Its corners in pixels, clockwise.")),
    **dict.fromkeys(SOURCE_BOX, (pa.float64(), "The source's horizontal box, in the same pixels.")),
}

_STRETCH, _GEOREFERENCE = TypeAdapter(Stretch), TypeAdapter(Georeference)


def parquet_files(contents: Contents) -> Files:
    images, boxes = contents.images, contents.boxes
    plain = ("stem", "split", "path", "width", "height", "source", "source_file", "tile_of", "x", "y")
    image_columns = [
        *([getattr(image, name) for image in images] for name in plain),
        [image.stretch and _STRETCH.dump_json(image.stretch) for image in images],
        [image.georeference and _GEOREFERENCE.dump_json(image.georeference) for image in images],
    ]
    yield IMAGES_TABLE, _encode(IMAGE_COLUMNS, image_columns)
    object_columns = [
        *(contents.of_boxes(name) for name in ("stem", "split", "source")),
        *(boxes.object_id, boxes.classes, boxes.origin, boxes.difficult, boxes.ambiguous, boxes.cut),
        *(boxes.expected_iou, *boxes.boxes.T, *boxes.corners().T, *boxes.horizontal.T),
    ]
    yield OBJECTS_TABLE, _encode(OBJECT_COLUMNS, object_columns)


def read_contents(folder: Path) -> Contents:
    """The images and boxes of one of our own releases, whatever its formats."""
    try:
        return _decode(_read(folder / IMAGES_TABLE), _read(folder / OBJECTS_TABLE))
    except (KeyError, TypeError, ValueError) as error:
        raise ReleaseError(
            f"{IMAGES_TABLE} and {OBJECTS_TABLE} in {folder} were altered ({error!r}). Get the release again."
        ) from error


def _encode(columns: dict[str, Any], values: list[Any]) -> bytes:
    arrays = {
        name: pa.array(column, kind, from_pandas=True)  # NaN becomes null
        for (name, (kind, _)), column in zip(columns.items(), values, strict=True)
    }
    sink = pa.BufferOutputStream()
    repetitive = [name for name, (kind, _) in columns.items() if kind == pa.string()]
    pq.write_table(pa.table(arrays), sink, compression="zstd", use_dictionary=repetitive)
    return bytes(sink.getvalue())


def _read(path: Path) -> pa.Table:
    try:
        with pq.ParquetFile(path) as file:
            return file.read()
    except (OSError, pa.ArrowException) as error:
        raise ReleaseError(f"{path} cannot be read: {error}. Get the release again.") from error


def _decode(image_table: pa.Table, object_table: pa.Table) -> Contents:
    images = [
        _image(*row) for row in zip(*(image_table[name].to_pylist() for name in IMAGE_COLUMNS), strict=True)
    ]
    rows = {image.stem: row for row, image in enumerate(images)}

    def column(name: str) -> Any:
        return object_table[name].to_numpy()

    columns: list[Any] = [
        np.array([rows[stem] for stem in column("image")], np.int64),
        *map(column, ("object_id", "class", "origin", "difficult", "ambiguous", "cut", "expected_iou")),
        np.column_stack([column(name) for name in SOURCE_BOX]),
        np.column_stack([column(name) for name in BOX]),
    ]
    boxes = ReleasedBoxes(*columns)
    return Contents(images, boxes[np.argsort(boxes.image, kind="stable")])


def _image(stem: str, split: Split, file: str, *columns: Any) -> ReleasedImage:
    *plain, stretch, place = columns
    name = file.removeprefix(f"{split}/images/")
    if split not in SPLITS or "/" in name or "\\" in name or name[:-4] != stem:
        raise ValueError(f"{file} is no image of a release")
    parsed = [stretch and _STRETCH.validate_json(stretch), place and _GEOREFERENCE.validate_json(place)]
    return ReleasedImage(stem, split, name[-4:], *plain, *parsed)
