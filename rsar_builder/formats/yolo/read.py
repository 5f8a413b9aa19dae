"""Reading YOLO text: a class number, then a centre and a size, four corners or a polygon, in shares."""

import re
from collections.abc import Mapping
from pathlib import Path

import yaml

from rsar_builder.errors import FormatError
from rsar_builder.formats.records import ImageLabels, Shape
from rsar_builder.formats.text import parse_number, read_shapes, read_text

_MOST_NAMES_BYTES = 2**20
MOST_SHARE = 2.0  # corners may reach past the image, but pixel coordinates would be far beyond this


def read_yolo(path: Path, names: Mapping[str, str]) -> ImageLabels:
    """`names` has the class of each number. With none, the numbers are the classes."""
    return read_shapes(ImageLabels(path, path.stem, in_shares=True), lambda fields: _shape(fields, names))


def read_names(path: Path) -> dict[str, str]:
    """The classes by number, from a `data.yaml` or from a list with a name on each line."""
    text = read_text(path, _MOST_NAMES_BYTES)
    if path.suffix.lower() not in (".yaml", ".yml"):
        lines = list(filter(None, map(str.strip, text.splitlines())))
        numbered = [re.fullmatch(rf"{number}[\s:,=]+(.+)", line) for number, line in enumerate(lines)]
        listed = [match[1] for match in numbered if match] if all(numbered) else lines
        return {str(number): name for number, name in enumerate(listed)}
    if "names" not in text.lower():  # some other tool's settings, whose faults are not the source's
        return {}
    try:
        # The base loader keeps a class called `no` or `737` as text.
        settings = yaml.load(text, yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError) as error:
        raise FormatError(f"It is not valid YAML: {' '.join(str(error).split())}") from error
    keys = {key.lower(): value for key, value in settings.items()} if isinstance(settings, dict) else {}
    names = keys.get("names", [])
    pairs = list(names.items() if isinstance(names, dict) else enumerate(names))
    if isinstance(names, str) or not all(isinstance(name, str) for _, name in pairs):
        raise FormatError("`names` is not a list of class names.")
    return {str(number): name for number, name in pairs}


def _shape(fields: list[str], names: Mapping[str, str]) -> Shape:
    if len(fields) < 5 or len(fields) % 2 == 0:
        raise ValueError(f"a box is 5 fields and a polygon an odd number more, and it has {len(fields)}")
    values = tuple(map(parse_number, fields[1:]))
    if max(values) > MOST_SHARE:
        raise ValueError(f"{max(values):g} is not a share of the image's size, from 0 to 1")
    name = fields[0]
    if not name[0].isalpha():
        number = parse_number(name)
        if number < 0 or not number.is_integer():
            raise ValueError(f"{name!r} is not a class number")
        name = names.get(str(int(number)), str(int(number)))
    if len(values) > 4:
        return Shape.around(name, values)
    cx, cy, w, h = values
    return Shape(name, (cx - w / 2, cy - h / 2, cx + w / 2, cy + h / 2))
