"""Reading DOTA text: a line for each box, with eight coordinates, a class and perhaps a difficulty."""

import os
import re
from pathlib import Path

from rsar_builder.errors import FormatError
from rsar_builder.formats.records import ImageLabels, Shape
from rsar_builder.formats.text import parse_flag, parse_number, read_shapes

_HEADERS = ("imagesource", "gsd", "acquisition")
_LABEL_FOLDERS = ("annfiles", "labeltxt")
_DIFFICULTIES = ("0", "1", "2", "0.0", "1.0", "2.0", "true", "false")
# A class may have blanks, as `Boeing 737` has, but a ninth coordinate or a score is no part of it.
_STRAY_NUMBER = re.compile(r"^-?[\d.]+ | -?(\d*\.\d+|\d\d?)\b")


def read_dota(path: Path) -> ImageLabels:
    return read_shapes(ImageLabels(path, path.stem), _shape)


def find_dota_files(folder: Path) -> list[Path]:
    """The files of every `annfiles` or `labelTxt` folder within, or else those directly inside."""
    listed = {
        Path(parent): sorted(name for name in names if name.lower().endswith(".txt") and name[0] != ".")
        for parent, _, names in os.walk(folder)
    }
    nested = sorted(parent for parent in listed if listed[parent] and parent.name.lower() in _LABEL_FOLDERS)
    return [parent / name for parent in nested or [folder] for name in listed.get(parent, ())]


def read_dota_folder(folder: Path) -> list[ImageLabels]:
    found = []
    for path in find_dota_files(folder):
        try:
            found.append(read_dota(path))
        except FormatError as error:
            raise FormatError(f"{path}: {error}") from error
    return found


def is_header(fields: list[str]) -> bool:
    return fields[0].lower().lstrip("'").startswith(_HEADERS)


def _shape(fields: list[str]) -> Shape | None:
    if is_header(fields):
        return None
    if len(fields) < 9:
        raise ValueError(f"eight coordinates and a class are 9 fields, and it has {len(fields)}")
    name = fields[8:]
    difficult = len(name) > 1 and name[-1].lower() in _DIFFICULTIES and parse_flag(name.pop())
    if len(name) > 1 and _STRAY_NUMBER.search(" ".join(name)):
        raise ValueError(f"{' '.join(fields[8:])[:60]!r} is not a class and a difficulty of 0, 1 or 2")
    return Shape.around(" ".join(name), tuple(map(parse_number, fields[:8])), difficult)
