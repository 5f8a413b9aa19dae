"""The before-and-after picture: a clear view of each class, with its horizontal and its rotated boxes."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from rsar_builder import drawing
from rsar_builder.files import replacing
from rsar_builder.geometry.boxes import from_horizontal
from rsar_builder.geometry.window import Window
from rsar_builder.images.crop import crop
from rsar_builder.images.scene import open_scene
from rsar_builder.snapshot import Snapshot

_PIXELS = 220
_MARGIN = 2.3  # leaves room for neighbours
_ENOUGH_PIXELS, _ENOUGH_COMPANY = 56, 3  # beyond these an object is no clearer, and a view no richer


def draw_before_and_after(snapshot: Snapshot, classes: Sequence[str], path: Path) -> None:
    boxes = snapshot.contents.boxes
    before, after = [], []
    for name in classes:
        rows = np.flatnonzero(boxes.classes == name).tolist()
        if not rows:
            continue
        row = max(rows, key=lambda row: _clarity(snapshot, row))
        window, around = _view(snapshot, row), boxes[boxes.image == boxes.image[row]]
        with open_scene(snapshot.file(boxes.image[row])) as scene:
            given = [(from_horizontal(around.horizontal), drawing.SOURCE_COLOUR)]
            shown = drawing.draw_window(scene, window, given, thickness=2)
            before.append(drawing.captioned(shown, (name, drawing.TEXT_COLOUR)))
            made = [(around.boxes, drawing.LABEL_COLOUR)]
            after.append(drawing.draw_window(scene, window, made, thickness=2))
    sheet = drawing.captioned(
        np.vstack([drawing.gallery(pictures, len(pictures)) for pictures in (before, after)]),
        ("Above: the sources' horizontal boxes.", drawing.SOURCE_COLOUR),
        ("Below: the model's rotated boxes, unreviewed.", drawing.LABEL_COLOUR),
        ("The scenes are simulated.", drawing.TEXT_COLOUR),
    )
    with replacing(path) as draft:
        draft.write_bytes(drawing.encode(sheet, path.suffix.lower()))


def _view(snapshot: Snapshot, row: int) -> Window:
    return drawing.chip_window(snapshot.contents.boxes.horizontal[row], _PIXELS, _MARGIN)


def _clarity(snapshot: Snapshot, row: int) -> float:
    """Favours large, oblique objects in company on a dark ground. It knows nothing of the truth."""
    boxes, window = snapshot.contents.boxes, _view(snapshot, row)
    x0, y0, x1, y1 = window.bounds
    file = snapshot.file(boxes.image[row])
    if min(x0, y0) < 0 or x1 > file.width or y1 > file.height:
        return -np.inf
    with open_scene(file) as scene:
        ground, bright = np.percentile(crop(scene, window)[::2, ::2], (50, 96))
    others = boxes.horizontal[boxes.image == boxes.image[row]]
    company = ((others[:, :2] >= (x0, y0)) & (others[:, 2:] <= (x1, y1))).all(1).sum()
    in_view = ((others[:, 2:] > (x0, y0)) & (others[:, :2] < (x1, y1))).all(1).sum()
    richness = min(company, _ENOUGH_COMPANY) / np.sqrt(in_view)
    size = min((x1 - x0) / _MARGIN / _ENOUGH_PIXELS, 1)
    slant = 0.2 + abs(np.sin(2 * boxes.boxes[row, 4]))
    return float((bright - 3 * ground) * size**2 * slant * richness)
