"""Label Studio's regions: how a task's boxes are offered, and how an annotation's are read."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from rsar_builder.geometry.boxes import Floats, corners, normalise, turn
from rsar_builder.review.cells import in_picture
from rsar_builder.workspace.review_tasks import Task

Json: TypeAlias = dict[str, Any]

# The names of the editor's tags.
PICTURE, BOX, CLASS, HEADING, NOTHING = "picture", "box", "class", "heading", "nothing"
AMBIGUOUS = "Ambiguous heading"
NO_OBJECT = "The orange box holds no object"
_OFFERED = "offered"


@dataclass(frozen=True)
class Region:
    subject: int | None
    """Its place in the task's subjects; None for one that the annotator drew."""
    box: Floats
    """(5,) in the picture's pixels."""
    class_name: str | None
    ambiguous: bool


def label_text(class_name: str) -> str:
    """A class as the editor can show it: there `$` starts a variable, and XML holds no control characters."""
    return "".join(each if each.isprintable() else "�" for each in class_name).replace("$", "＄")


def to_value(box: Floats, size: tuple[int, int]) -> Json:
    """A rotated box as the editor holds it: in percent, and turned clockwise about its top-left corner."""
    width, height = size
    x, y = corners(box)[0, 0].tolist()
    return {
        "x": 100 * x / width,
        "y": 100 * y / height,
        "width": 100 * float(box[2]) / width,
        "height": 100 * float(box[3]) / height,
        "rotation": math.degrees(box[4]) % 360,
    }


def from_value(value: Json, size: tuple[int, int]) -> Floats:
    """The rotated box (5,), with NaN where the region lacks a number."""
    numbers = np.array([value.get(name) for name in ("x", "y", "width", "height")], float)
    corner, sides = numbers.reshape(2, 2) * size / 100
    angle = math.radians(value.get("rotation") or 0)
    return normalise([*(corner + turn(sides / 2, angle)), *np.abs(sides), angle]).ravel()


def offer(task: Task) -> list[Json]:
    """The result that the editor opens with."""
    size, result = task.size, []
    for place, subject in task.offered.items():
        value = to_value(in_picture(task.cells[subject.cell]).boxes_in_window(subject.box)[0], size)
        parts = [(BOX, "rectangle", {}), (CLASS, "labels", {"labels": [label_text(subject.class_name)]})]
        if subject.ambiguous:
            parts.append((HEADING, "choices", {"choices": [AMBIGUOUS]}))
        result += [
            {
                "id": f"{_OFFERED}{place}",
                "from_name": tag,
                "to_name": PICTURE,
                "type": kind,
                "value": value | more,
            }
            for tag, kind, more in parts
        ]
    return result


def read_regions(task: Task, result: list[Json], classes: Mapping[str, str]) -> list[Region]:
    """An annotation's boxes. `classes` gives the class that each label's text stands for."""
    values: dict[str, Json] = {}
    for entry in result:  # a region's box, class and choices are entries that share its id
        values.setdefault(str(entry.get("id")), {}).update(entry.get("value") or {})
    places = {f"{_OFFERED}{place}": place for place in range(len(task.subjects))}
    regions = []
    for name, value in values.items():
        if name in places or "width" in value:
            label = next(iter(value.get("labels") or []), None)
            class_name, ambiguous = label and classes.get(label, label), AMBIGUOUS in value.get("choices", [])
            regions.append(Region(places.get(name), from_value(value, task.size), class_name, ambiguous))
    return regions


def keeps_an_offered_box(result: list[Json]) -> bool:
    return any(str(entry.get("id")).startswith(_OFFERED) for entry in result)


def says_nothing_is_there(result: list[Json]) -> bool:
    return any(NO_OBJECT in (entry.get("value") or {}).get("choices", []) for entry in result)
