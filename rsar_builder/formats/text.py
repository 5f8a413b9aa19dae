"""Label files as text: their size limit, their lines, and numbers and flags as people type them."""

import math
import re
import unicodedata
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from rsar_builder.errors import FormatError
from rsar_builder.formats.records import ImageLabels, Shape

MOST_BYTES = 2**28  # a million boxes in COCO, each with a polygon
MOST_SIDECAR_BYTES = 2**25  # for a text file that labels one image; half a million boxes

_MOST_FAULTS = 1000
# Thousands, up to a size that an image may have: 123,456 is always a decimal.
_GROUPED = re.compile(r"-?[1-9]\d?(?P<mark>[,. '])\d{3}(?P<decimals>(?!(?P=mark))[.,]\d+)?")
_FLAGS = {"": False, "false": False, "no": False, "unspecified": False, "true": True, "yes": True}


def read_bytes(path: Path, most_bytes: int = MOST_BYTES) -> bytes:
    if (size := path.stat().st_size) > most_bytes:
        raise FormatError(f"{size:,} bytes is past the limit of {most_bytes:,}. Split the file.")
    return path.read_bytes()


def read_text(path: Path, most_bytes: int = MOST_BYTES) -> str:
    try:
        return read_bytes(path, most_bytes).decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise FormatError("It is not UTF-8 text. Save it as UTF-8.") from error


def read_fields(path: Path) -> Iterator[tuple[int, list[str]]]:
    """Each line's number and fields, parted by blanks, semicolons or commas. Comments are left out."""
    for number, line in enumerate(read_text(path, MOST_SIDECAR_BYTES).splitlines(), 1):
        fields = line.split()
        if ";" in line or "," in line or '"' in line:
            # With another separator on the line, a comma inside a field is a decimal comma.
            spaced = ";" in line or (len(fields) > 4 and line.count(",") < 2 * len(fields))
            parts = re.split(r",?[\s;]+" if spaced else ",", line)
            fields = [field for part in parts if (field := part.strip().strip('",'))]
        if fields and not fields[0].startswith("#"):
            yield number, fields


def read_shapes(labels: ImageLabels, parse_line: Callable[[list[str]], Shape | None]) -> ImageLabels:
    """Fills `labels` from its file, which has a shape on each line. `parse_line` raises `ValueError`."""
    for number, fields in read_fields(labels.file):
        try:
            if shape := parse_line(fields):
                labels.shapes.append(shape)
        except ValueError as error:
            labels.faults.append(f"line {number}: {error}")
            if len(labels.faults) > _MOST_FAULTS:
                raise FormatError(f"Over {_MOST_FAULTS:,} lines are malformed; {labels.faults[0]}.") from None
    return labels


def parse_number(text: Any) -> float:
    """A finite number, with a decimal point or comma. Raises `ValueError` with the cause."""
    try:
        value = float(text)
    except (TypeError, ValueError, OverflowError):
        value = _parse_typed("" if text is None else str(text))
    if not math.isfinite(value):
        raise ValueError(f"a coordinate is {'NaN' if math.isnan(value) else 'infinite'}")
    return value


def _parse_typed(text: str) -> float:
    written = unicodedata.normalize("NFKC", text).strip().replace("−", "-")
    if not written:
        raise ValueError("a number is missing")
    if grouped := _GROUPED.fullmatch(written):
        if written.count(",") == 1 and not grouped["decimals"]:
            raise ValueError(
                f"the comma in {written!r} may mark decimals or thousands; write a point or none"
            )
        written = written.replace(grouped["mark"], "")
    try:
        return float(written.replace(",", "."))
    except ValueError:
        raise ValueError(f"{text[:40]!r} is not a number") from None


def parse_flag(text: str | None) -> bool:
    word = (text or "").strip().lower()
    return _FLAGS[word] if word in _FLAGS else parse_number(word) != 0
