"""Reading DOTA text: a line for each box, with eight coordinates, a class and perhaps a difficulty."""

from pathlib import Path

from rsar_builder.errors import FormatError
from rsar_builder.formats.records import ImageLabels, Shape
from rsar_builder.formats.text import parse_flag, parse_number, read_fields

_HEADERS = ("imagesource", "gsd", "acquisition")
_LABEL_FOLDERS = ("annfiles", "labeltxt")
_DIFFICULTIES = ("0", "1", "2", "0.0", "1.0", "2.0", "true", "false")


def read_dota(path: Path) -> ImageLabels:
    labels = ImageLabels(path, path.stem)
    for number, fields in read_fields(path):
        if is_header(fields):
            continue
        try:
            labels.shapes.append(_shape(fields))
        except ValueError as error:
            labels.faults.append(f"line {number}: {error}")
    return labels


def read_dota_folder(folder: Path) -> list[ImageLabels]:
    """The files of every `annfiles` or `labelTxt` folder within, or else those directly inside."""
    files = sorted(path for path in folder.rglob("*.[tT][xX][tT]") if not path.name.startswith("."))
    nested = [path for path in files if path.parent.name.lower() in _LABEL_FOLDERS]
    found = []
    for path in nested or [path for path in files if path.parent == folder]:
        try:
            found.append(read_dota(path))
        except FormatError as error:
            raise FormatError(f"{path}: {error}") from error
    return found


def is_header(fields: list[str]) -> bool:
    return fields[0].lower().lstrip("'").startswith(_HEADERS)


def _shape(fields: list[str]) -> Shape:
    if len(fields) < 9:
        raise ValueError(f"it has {len(fields)} fields, not eight coordinates and a class")
    name = fields[8:]
    difficult = len(name) > 1 and name[-1].lower() in _DIFFICULTIES and parse_flag(name.pop())
    if len(name) > 1 and any(
        word.lstrip("-").replace(".", "", 1).isdigit() and ("." in word or len(word) < 3 or word is name[0])
        for word in name
    ):
        raise ValueError(f"{' '.join(fields[8:])[:60]!r} is not a class and a difficulty of 0, 1 or 2")
    return Shape.around(" ".join(name), tuple(map(parse_number, fields[:8])), difficult)
