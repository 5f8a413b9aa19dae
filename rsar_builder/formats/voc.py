"""Reading Pascal VOC XML, with the rotated dialects of SSDD, roLabelImg and DIOR, and lists of points."""

from pathlib import Path

from lxml import etree

from rsar_builder.errors import FormatError
from rsar_builder.formats.records import ImageLabels, Shape
from rsar_builder.formats.text import parse_flag, parse_number, read_bytes
from rsar_builder.geometry.boxes import corners

Element = etree._Element

_MOST_BYTES = 2**27  # the tree takes ten times the file; 128 MB holds half a million boxes
_BOX = ("xmin", "ymin", "xmax", "ymax")
_CENTRED = ("cx", "cy", "w", "h", "angle")  # clockwise radians, as ours
_CORNERS = (
    [f"{axis}{number}" for number in (1, 2, 3, 4) for axis in "xy"],
    [f"{axis}{number}" for number in (0, 1, 2, 3) for axis in "xy"],
    [
        f"{axis}_{corner}"
        for corner in ("left_top", "right_top", "right_bottom", "left_bottom")
        for axis in "xy"
    ],
)
_MOST_RADIANS = 6.3


def read_voc(path: Path) -> list[ImageLabels]:
    """The labels of one image, or of many in a merged file; none if the file is XML of another kind."""
    root = _parse(path)
    if _tag(root) == "annotation":
        # `<filename>` is often stale, so the file's own name comes first.
        labels = _labels(root, path)
        labels.image, labels.other_name = path.stem, labels.image
        return [labels]
    return [_labels(child, path) for child in root if _tag(child) == "annotation"]


def _parse(path: Path) -> Element:
    parser = etree.XMLParser(resolve_entities=False, no_network=True, remove_comments=True, remove_pis=True)
    try:
        root = etree.fromstring(read_bytes(path, _MOST_BYTES).lstrip(b" \t\r\n"), parser)
    except etree.XMLSyntaxError as error:
        raise FormatError(f"It is not valid XML: {error.msg}.") from error
    definitions = root.getroottree().docinfo.internalDTD
    if definitions is not None and (definitions.entities() or any(True for _ in root.iter(etree.Entity))):  # type: ignore[union-attr]
        raise FormatError("It uses XML entities, which are refused. Remove its DOCTYPE.")
    return root


def _tag(element: Element) -> str:
    return element.tag.rpartition("}")[2].lower()


def _texts(element: Element) -> dict[str, str]:
    return {_tag(child): (child.text or "").strip() for child in element}


def _labels(annotation: Element, path: Path) -> ImageLabels:
    labels = ImageLabels(path, "")
    for child in annotation:
        tag = _tag(child)
        if tag == "filename":
            labels.image = (child.text or "").strip()
        elif tag == "size":
            size = _texts(child)
            if size.get("width", "").isdecimal() and size.get("height", "").isdecimal():
                labels.size = float(size["width"]), float(size["height"])
        elif tag in ("object", "objects"):
            for element in [child] if tag == "object" else child:
                try:
                    labels.shapes.append(_shape(element))
                except ValueError as error:
                    labels.faults.append(f"line {element.sourceline}: {error}")
    return labels


def _shape(element: Element) -> Shape:
    values: dict[str, str] = {}
    outline: list[float] = []
    for child in element:
        if not len(child):
            values[_tag(child)] = (child.text or "").strip()
        elif _tag(child[0]).startswith("point") and "," in (child[0].text or ""):
            outline = _outline(child)
        elif _tag(child) != "part":
            values = _texts(child) | values
    name, difficult = values.get("name", ""), parse_flag(values.get("difficult"))
    for keys in _CORNERS:
        if keys[0] in values and keys[-1] in values:
            return Shape.around(name, _numbers(values, keys), difficult)
    if "cx" in values:
        box = _numbers(values, _CENTRED)
        if abs(box[4]) > _MOST_RADIANS or min(box[2:4]) <= 0:
            raise ValueError(f"w {box[2]:g}, h {box[3]:g} and angle {box[4]:g} are not a size and radians")
        return Shape.around(name, tuple(corners(box).ravel().tolist()), difficult)
    if outline and "xmin" not in values:
        return Shape.around(name, outline, difficult)
    return Shape(name, _numbers(values, _BOX), outline, difficult)


def _outline(points: Element) -> list[float]:
    """From elements that each hold `x, y`, less a last one that repeats the first."""
    pairs = [(point.text or "").partition(",")[::2] for point in points]
    closed = len(pairs) > 1 and pairs[0] == pairs[-1]
    return [parse_number(value) for pair in pairs[: len(pairs) - closed] for value in pair]


def _numbers(values: dict[str, str], keys: list[str] | tuple[str, ...]) -> tuple[float, ...]:
    try:
        return tuple(parse_number(values[key]) for key in keys)
    except KeyError as error:
        raise ValueError(f"the object has no <{error.args[0]}>") from None
