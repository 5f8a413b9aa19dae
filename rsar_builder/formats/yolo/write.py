"""Writing Ultralytics' OBB format: `SPLIT/labels/STEM.txt` and `data.yaml`."""

from collections.abc import Sequence

import numpy as np
import yaml

from rsar_builder.formats.contents import Contents, Files
from rsar_builder.geometry.boxes import Floats, corners, envelope, turn

# Ultralytics drops a whole image if a box's centre, or its envelope's size, is more than 0.01 of the
# image out of range. This stays a little inside that, for rounding.
_SLACK = 0.0099
_LINE = "%d" + " %.7f" * 8 + "\n"


def yolo_files(contents: Contents, classes: Sequence[str]) -> Files:
    indices = {name: index for index, name in enumerate(classes)}
    sizes = np.column_stack([contents.of_boxes("width"), contents.of_boxes("height")]).astype(float)
    normalised = corners(holdable(contents.boxes.boxes, sizes)) / sizes[:, None]
    lines = [
        _LINE % (indices[name], *points.tolist())
        for name, points in zip(contents.boxes.classes, normalised.reshape(-1, 8), strict=True)
    ]
    for image, rows in contents.by_image():
        yield f"{image.split}/labels/{image.stem}.txt", "".join(lines[rows]).encode()
    yield "data.yaml", _data_yaml(contents.splits(), classes).encode()


def holdable(boxes: Floats, sizes: Floats) -> Floats:
    """Boxes (N, 5) in images of `sizes` (N, 2), with those that Ultralytics would refuse cut down."""
    around = envelope(boxes)
    fits = (np.abs(boxes[:, :2] / sizes - 0.5) <= 0.5 + _SLACK) & (
        (around[:, 2:] - around[:, :2]) / sizes <= 1 + _SLACK
    )
    held = boxes.copy()
    for row in np.flatnonzero(~fits.all(1)):
        held[row] = _largest_inside(boxes[row], sizes[row])
    return held


def _largest_inside(box: Floats, size: Floats) -> Floats:
    """The largest rectangle of the same angle within `box` that is centred in the image and no larger."""
    angle = box[4]
    # A rectangle centred (u, v) from the box's centre, along its sides, is at most (w − 2|u|, h − 2|v|).
    # That area peaks on the image's border, at a point found by narrowing in along each side.
    starts = np.array([[0, 0], [0, 0], size * (0, 1), size * (1, 0)])
    directions = np.array([[1, 0], [0, 1], [1, 0], [0, 1]]) * size
    low, high = np.zeros((4, 1)), np.ones((4, 1))
    for _ in range(6):
        steps = low + (high - low) * np.linspace(0, 1, 33)
        centres = starts[:, None] + steps[..., None] * directions[:, None]
        sides = box[2:4] - 2 * np.abs(turn(centres - box[:2], -angle))
        # Outside the box, the shortfall leads the search towards it.
        merit = np.where(sides.min(2) > 0, sides.prod(2), sides.min(2))
        best, reach = np.take_along_axis(steps, merit.argmax(1)[:, None], 1), (high - low) / 32
        low, high = np.maximum(best - reach, 0), np.minimum(best + reach, 1)
    inside = ((box[:2] >= 0) & (box[:2] <= size)).all()
    centre = box[:2] if inside else centres.reshape(-1, 2)[merit.argmax()]
    most = np.maximum(box[2:4] - 2 * np.abs(turn(centre - box[:2], -angle)), 0.01)
    # Its envelope must not outgrow the image either: each length leaves room for a certain width.
    cos, sin = max(abs(np.cos(angle)), 1e-12), max(abs(np.sin(angle)), 1e-12)
    lengths = np.linspace(0, min(most[0], size[0] / cos, size[1] / sin), 1025)
    room = size * (1 + 1e-9)
    widths = np.minimum(np.minimum((room[0] - lengths * cos) / sin, (room[1] - lengths * sin) / cos), most[1])
    largest = (lengths * widths).argmax()
    return np.array([*centre, lengths[largest], widths[largest], angle])


def _data_yaml(splits: Sequence[str], classes: Sequence[str]) -> str:
    """Without a `path`, Ultralytics starts from the file's own folder, so the release can be moved."""
    folders = {split: f"{split}/images" for split in splits}
    notes = ""
    for needed, stand_in in (("train", splits[0]), ("val", splits[-1])):
        if needed not in folders:
            folders[needed] = folders[stand_in]
            notes += (
                f"# Ultralytics needs a {needed} split and this release has none, so {stand_in} stands in.\n"
            )
    return notes + yaml.safe_dump({**folders, "names": dict(enumerate(classes))}, sort_keys=False)
