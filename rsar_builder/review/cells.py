"""Laying tasks out. Every task is a set of cells, and every cell is a window on an image."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import product

import numpy as np

from rsar_builder.geometry.boxes import Flags, Floats, corners
from rsar_builder.geometry.window import Window
from rsar_builder.workspace.inventory import Image
from rsar_builder.workspace.review_tasks import Cell

SHEET_CELLS = 24
_SHEET_COLUMNS = 6
_SHEET_PIXELS = 192
_CLOSE_PIXELS = 720
_CONTEXT_COLUMNS = 400
_CONTEXT_SHRINK = 5
_GUTTER = 6
_ROOM = 1.6  # a cell's side over its object's extent: more leaves room to edit, less shows it larger
_LEAST_SIDE, _MOST_ZOOM = 24, 18  # enlarging further shows only blur
_PART_SIDE = 1024  # image pixels that one task shows of a large scene
_PART_MARGIN = 0.06


def close_up(image: Image, horizontal: Floats) -> tuple[Cell, Cell]:
    """One object large, and its surroundings beside it."""
    close = _around(horizontal, _CLOSE_PIXELS)
    view, size = np.array([_CONTEXT_COLUMNS, _CLOSE_PIXELS]), np.array([image.file.width, image.file.height])
    zoom = min(max(close.zoom / _CONTEXT_SHRINK, float((view / size).min())), close.zoom / 2)
    spare = size - view / zoom
    centred = (horizontal[:2] + horizontal[2:] - view / zoom) / 2
    x, y = np.where(spare > 0, centred.clip(0, spare), spare / 2)
    context = Window(float(x), float(y), _CONTEXT_COLUMNS, _CLOSE_PIXELS, zoom)
    return Cell(image.id, image.sha256, close), Cell(image.id, image.sha256, context, _CLOSE_PIXELS + _GUTTER)


def sheet(images: Sequence[Image], horizontal: Floats) -> tuple[Cell, ...]:
    """A grid with a cell for each of N horizontal boxes (N, 4)."""
    columns = min(math.ceil(math.sqrt(1.5 * len(images))), _SHEET_COLUMNS)
    step = _SHEET_PIXELS * _SHEET_COLUMNS // max(columns, 2) + _GUTTER
    return tuple(
        Cell(
            image.id,
            image.sha256,
            _around(box, step - _GUTTER),
            place % columns * step,
            place // columns * step,
        )
        for place, (image, box) in enumerate(zip(images, horizontal, strict=True))
    )


def parts(image: Image) -> Iterator[tuple[Cell, Floats]]:
    """The cells that together show a whole image, each with the horizontal box that is its own share."""
    size = np.array([image.file.width, image.file.height])
    counts = np.ceil(size / _PART_SIDE).astype(int)
    share = size / counts
    margin, zoom = _PART_MARGIN * float(share.max()), _PART_SIDE / float(share.max())
    columns, rows = np.ceil((share + 2 * margin) * zoom).astype(int).tolist()
    for row, column in product(range(counts[1]), range(counts[0])):
        low = share * (column, row)
        window = Window(float(low[0]) - margin, float(low[1]) - margin, columns, rows, zoom)
        yield Cell(image.id, image.sha256, window), np.concatenate([low, low + share])


def in_picture(cell: Cell) -> Window:
    """The cell's window, moved so that its own pixels are those of the task's picture."""
    window = cell.window
    return replace(window, x=window.x - cell.left / window.zoom, y=window.y - cell.top / window.zoom)


def cell_at(cells: Sequence[Cell], x: float, y: float) -> int | None:
    """The place of the cell that holds a point of the picture."""
    for place, cell in enumerate(cells):
        if 0 <= x - cell.left < cell.window.columns and 0 <= y - cell.top < cell.window.rows:
            return place
    return None


def holds(cell: Cell, boxes: Floats) -> Flags:
    """Whether each rotated box lies wholly in the cell: the editor cannot turn one past its picture."""
    points, bounds = corners(boxes), cell.window.bounds
    return np.asarray(((points > bounds[:2]) & (points < bounds[2:])).all((1, 2)))


def _around(horizontal: Floats, pixels: int) -> Window:
    x0, y0, x1, y1 = horizontal.tolist()
    side = max(_ROOM * max(x1 - x0, y1 - y0), _LEAST_SIDE, pixels / _MOST_ZOOM)
    return Window.square((x0 + x1) / 2, (y0 + y1) / 2, side, pixels)
