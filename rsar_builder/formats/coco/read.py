"""Reading COCO: one JSON file of images, categories and annotations."""

import json
from array import array
from pathlib import Path
from typing import Any

from rsar_builder.errors import FormatError
from rsar_builder.formats.records import ImageLabels, Shape
from rsar_builder.formats.splits import split_of
from rsar_builder.formats.text import parse_flag, parse_number, read_text


def read_coco(path: Path) -> list[ImageLabels]:
    """The labels of each image listed; none if the file is JSON of another kind."""
    document = _load(path)
    if not isinstance(document, dict) or not {"images", "annotations"} <= document.keys():
        return []
    split = split_of([path.stem])
    by_id: dict[str, ImageLabels] = {}
    by_name: dict[str, ImageLabels] = {}
    for image in _table(document, "images", "id", "file_name"):
        name, key = str(image["file_name"]), _key(image["id"])
        labels = by_name.setdefault(name, ImageLabels(path, name, size=_size(image), split=split))
        if (first := by_id.setdefault(key, labels)) is not labels:
            first.error = labels.error = f"Two images have the id {key}. Give each its own."
    classes = {
        _key(each["id"]): "" if each["name"] is None else str(each["name"])
        for each in _table(document, "categories", "id", "name")
    }
    for number, annotation in enumerate(_table(document, "annotations"), 1):
        key = _key(annotation.get("image_id"))
        if key not in by_id:
            by_id[key] = by_name[f"image id {key}"] = ImageLabels(path, f"image id {key}")
        try:
            by_id[key].shapes.append(_shape(annotation, classes))
        except (ValueError, TypeError) as error:
            by_id[key].faults.append(f"annotation {annotation.get('id', number)}: {error}")
    return list(by_name.values())


def _load(path: Path) -> Any:
    try:
        return json.loads(read_text(path), object_hook=_compact)
    except RecursionError as error:
        raise FormatError("Its JSON is nested too deeply to be a label file.") from error
    except ValueError as error:
        raise FormatError(f"It is not valid JSON: {error}.") from error


def _compact(entry: dict[str, Any]) -> dict[str, Any]:
    """Keys in lower case, and polygons as arrays, which take a quarter of the memory of lists."""
    if not "".join(entry).islower():
        entry = {key.lower(): value for key, value in entry.items()}
    if outline := entry.get("segmentation"):
        try:
            parts = outline if isinstance(outline[0], list) else [outline]
            entry["segmentation"] = array("d", [value for part in parts for value in part])
        except (LookupError, TypeError, OverflowError):  # a run-length mask: the box stands for it
            entry["segmentation"] = None
    return entry


def _table(document: dict[str, Any], name: str, *keys: str) -> list[dict[str, Any]]:
    entries = document.get(name, [])
    if not isinstance(entries, list):
        raise FormatError(f"`{name}` is not a list.")
    for number, entry in enumerate(entries, 1):
        if not isinstance(entry, dict) or not all(key in entry for key in keys):
            raise FormatError(
                f"Entry {number} of `{name}` is not an object with {' and '.join(keys) or 'keys'}."
            )
    return entries


def _key(identifier: object) -> str:
    """1, 1.0 and "1" are one id."""
    return str(identifier).removesuffix(".0")


def _size(image: dict[str, Any]) -> tuple[float, float] | None:
    try:
        return parse_number(image.get("width")), parse_number(image.get("height"))
    except ValueError:
        return None


def _shape(annotation: dict[str, Any], classes: dict[str, str]) -> Shape:
    category = _key(annotation.get("category_id"))
    if category not in classes and (classes or "category_id" not in annotation):
        raise ValueError(f"its category_id, {category[:40]}, is not among the categories")
    name = classes.get(category, category)
    difficult = any(
        parse_flag(str(flag)) for key in ("iscrowd", "ignore", "difficult") if (flag := annotation.get(key))
    )
    outline = annotation.get("segmentation") or ()
    if len(outline) == 10 and outline[:2] == outline[8:]:
        outline = outline[:8]
    if len(outline) < 6 or len(outline) % 2:
        outline = ()
    box = annotation.get("bbox")
    if not box and outline:
        return Shape.around(name, outline, difficult)
    if not isinstance(box, list) or len(box) not in (4, 8):
        raise ValueError(
            "its bbox is not [x, y, width, height]; give a rotated box as four corners in `segmentation`"
        )
    if len(box) == 8:
        return Shape.around(name, tuple(map(parse_number, box)), difficult)
    x, y, width, height = map(parse_number, box)
    return Shape(name, (x, y, x + width, y + height), outline, difficult)
