"""Label files as text: their size limit, their lines, and numbers and flags as people type them."""

import math
import re
from collections.abc import Iterator
from pathlib import Path

from rsar_builder.errors import FormatError

MOST_BYTES = 2**29  # COCO 2017's largest file has 470 MB
MOST_SIDECAR_BYTES = 2**25  # for a file that labels one image; 32 MB holds half a million boxes

_THOUSANDS = re.compile(r"-?[1-9]\d{0,2},\d{3}")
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


def parse_number(text: object) -> float:
    """A finite number, with a decimal point or comma. Raises `ValueError` with the cause."""
    try:
        value = float(text)  # type: ignore[arg-type]
    except (TypeError, ValueError, OverflowError):
        written = str(text).strip()
        if _THOUSANDS.fullmatch(written):
            raise ValueError(
                f"the comma in {written!r} may mark decimals or thousands; write a point or none"
            ) from None
        try:
            value = float(written.replace(",", ".").replace("−", "-"))
        except ValueError:
            raise ValueError(
                f"{written[:40]!r} is not a number" if written and text is not None else "a number is missing"
            ) from None
    if not math.isfinite(value):
        raise ValueError(f"a coordinate is {'NaN' if math.isnan(value) else 'infinite'}")
    return value


def parse_flag(text: str | None) -> bool:
    word = (text or "").strip().lower()
    return _FLAGS[word] if word in _FLAGS else parse_number(word) != 0
