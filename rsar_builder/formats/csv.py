"""Reading a table of boxes as a spreadsheet saves it: a header, then a row for each box."""

import csv
import io
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path

from rsar_builder.config.section import SPLITS
from rsar_builder.errors import FormatError
from rsar_builder.formats.records import UNNAMED, ImageLabels, Shape
from rsar_builder.formats.splits import split_of
from rsar_builder.formats.text import MOST_SIDECAR_BYTES, parse_flag, parse_number, read_text

# Headers are compared in lower case, without blanks, punctuation or a unit in brackets. The first is best.
_HEADERS = {
    "image": "filename imagename imagepath filepath imagefile image file img path imageid imgname name",
    "class": "classname class label labelname categoryname category type name classid categoryid",
    "split": "split set subset",
    "difficult": "difficult",
}
_LAYOUTS = {
    "corners": ["x1 y1 x2 y2 x3 y3 x4 y4", "x0 y0 x1 y1 x2 y2 x3 y3"],
    "edges": [
        "xmin ymin xmax ymax",
        "minx miny maxx maxy",
        "x0 y0 x1 y1",
        "x1 y1 x2 y2",
        "left top right bottom",
    ],
    "centre": [
        f"{centre} {size}"
        for centre in ("cx cy", "xcenter ycenter", "centerx centery", "xcentre ycentre", "centrex centrey")
        for size in ("w h", "width height")
    ],
    "corner": [
        f"{corner} {size}"
        for corner in ("x y", "left top", "xmin ymin", "bboxx bboxy")
        for size in ("w h", "bboxw bboxh", "bboxwidth bboxheight", "width height")
    ],
}
# Not the radar's own, such as `incidence_angle`.
_ANGLE = re.compile(
    "(b?box|obb|rot|rotation)?(angle|theta|rot|rotation|orientation|heading|yaw)(in)?(deg|degrees|rad|radians)?"
)
_MOST_TITLE_ROWS = 30
_THREE_DIGITS = re.compile(r"-?[1-9]\d?[.,]\d{3}")
_DECIMAL = re.compile(r"[;\t]\"?-?(?![1-9]\d?[.,]\d{3}\b)\d+([.,])\d+\"?(?=[;\t\r\n]|$)")
_NO_VALUE = {"", "na", "n/a", "null", "none", "-"}


def read_csv(path: Path) -> list[ImageLabels]:
    """The labels of each image named. A row with no coordinates marks an image as background."""
    images: dict[str, ImageLabels] = {}
    try:
        text = read_text(path)
        rows, header, layout, columns = _find_header(text)
        parse = _number_parser(text)
        labels, splits = None, defaultdict(set)
        for number, row in rows:
            if not any(cell.strip() for cell in row) or _headers(row) == header:
                continue
            cells = {
                role: row[column].strip() if column < len(row) else "" for role, column in columns.items()
            }
            name = cells["image"]
            if labels and not name and cells.get("class"):
                # Merged cells are saved so. The box may be of the image above, which is then not whole.
                labels.error = f"Row {number} has a box and no image. Name the image in every row."
            else:
                labels = images.setdefault(name, ImageLabels(path, name, split=split_of([path.stem])))
            if cells.get("split"):
                splits[labels.image].add(cells["split"])
            try:
                if any(cell.strip() for cell in row[len(header) :]):
                    raise ValueError(f"it has {len(row)} cells under a header of {len(header)}")
                labels.shapes.extend(_shape(cells, layout, parse))
            except ValueError as error:
                labels.faults.append(f"row {number}: {error}")
    except csv.Error as error:
        raise FormatError(f"It is not valid CSV: {error}.") from error
    in_shares = all(max(shape.box) <= 1.5 for labels in images.values() for shape in labels.shapes)
    for labels in images.values():
        labels.in_shares = in_shares
    _set_splits(images, splits)
    return list(images.values())


def is_table(path: Path) -> bool:
    """Whether a text file has the header of a table of boxes."""
    try:
        return bool(_find_header(read_text(path, MOST_SIDECAR_BYTES)))
    except (FormatError, OSError, csv.Error):
        return False


def _set_splits(images: dict[str, ImageLabels], written: dict[str, set[str]]) -> None:
    """From each image's cells in the split column, unless that holds no split at all, but `inshore` or so."""
    known = {cell: split for cells in written.values() for cell in cells if (split := split_of([cell]))}
    for name, cells in written.items() if known else ():
        if unknown := sorted(cells - known.keys()):
            images[name].error = f"Its split, {unknown[0][:40]!r}, is not train, val or test. Rename it."
        else:
            images[name].split = max((known[cell] for cell in cells), key=SPLITS.index)


def _headers(row: list[str]) -> list[str]:
    return [re.sub(r"\(.*\)|\[.*\]|[\W_]", "", cell[:100].lower()) for cell in row]


def _find_header(text: str) -> tuple[Iterator[tuple[int, list[str]]], list[str], str, dict[str, int]]:
    """The rows below the header, the header, the layout of a box and the column of each role."""
    for delimiter in ",;\t|":
        rows = enumerate(
            csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True), 1
        )
        for _, row in islice(rows, _MOST_TITLE_ROWS):
            header = _headers(row)
            if found := _columns(header):
                return rows, header, *found
    raise FormatError(
        "It has no header that names the image and the box, such as: image,class,xmin,ymin,xmax,ymax."
    )


def _columns(header: list[str]) -> tuple[str, dict[str, int]] | None:
    columns: dict[str, int] = {}
    for role, titles in _HEADERS.items():
        found = [header.index(name) for name in titles.split() if name in header]
        if free := [column for column in found if column not in columns.values()]:
            columns[role] = free[0]
    for layout, spellings in _LAYOUTS.items():
        for names in map(str.split, spellings):
            if "image" in columns and set(names) <= set(header):
                if layout != "corners" and any(map(_ANGLE.fullmatch, header)):
                    raise FormatError(
                        "An angle's unit and direction cannot be told. Give corners: x1,y1,…,x4,y4. "
                        "If the boxes are horizontal, remove that column."
                    )
                if repeated := [name for name in header if name in names and header.count(name) > 1]:
                    raise FormatError(f"Two columns are called {repeated[0]}. Remove one.")
                return layout, columns | {str(place): header.index(name) for place, name in enumerate(names)}
    return None


def _number_parser(text: str) -> Callable[[str], float]:
    """Reads 1.234 and 1,234 by the decimal mark that the table's other numbers show."""
    if text.count(";") + text.count("\t") < text.count("\n"):
        return parse_number
    marks = {match[1] for match in _DECIMAL.finditer(text)}

    def parse(cell: str) -> float:
        if not _THREE_DIGITS.fullmatch(cell):
            return parse_number(cell)
        if len(marks) != 1:
            raise ValueError(f"{cell!r} may have decimals or thousands; save numbers without grouping")
        return float(cell.replace(",", ".") if cell[-4] in marks else cell[:-4] + cell[-3:])

    return parse


def _shape(cells: dict[str, str], layout: str, parse: Callable[[str], float]) -> Iterator[Shape]:
    written = [cell for role, cell in cells.items() if role.isdigit()]
    name = cells.get("class", UNNAMED)
    if all(cell.lower() in _NO_VALUE for cell in written) and cells.get("class", "").lower() in {
        *_NO_VALUE,
        "background",
    }:
        return
    values, difficult = tuple(map(parse, written)), parse_flag(cells.get("difficult"))
    if layout == "corners":
        yield Shape.around(name, values, difficult)
        return
    x, y, w, h = values
    boxes = {
        "edges": values,
        "corner": (x, y, x + w, y + h),
        "centre": (x - w / 2, y - h / 2, x + w / 2, y + h / 2),
    }
    yield Shape(name, boxes[layout], (), difficult)
