"""Tasks that show whole images, in which people look for objects that no source has."""

from collections.abc import Iterator
from itertools import islice

import numpy as np

from rsar_builder.geometry.boxes import Floats
from rsar_builder.review import cells
from rsar_builder.review.backlog import Backlog, Scored
from rsar_builder.workspace.review_tasks import Cell, Task, read_tasks


def plan_search(backlog: Backlog, budget: int) -> list[Scored]:
    """Tasks that keep `budget` of the selected images, or parts of large scenes, waiting."""
    pushed = read_tasks(backlog.workspace, ["image"], with_answered=True)
    states = {each.task.cells[0]: each.state for each in pushed}
    open_parts = (part for part in _parts(backlog) if states.get(part[0], "waiting") == "waiting")
    return [(_task(backlog, *part), 0.0) for part in islice(open_parts, budget) if part[0] not in states]


def _parts(backlog: Backlog) -> Iterator[tuple[Cell, Floats]]:
    first = backlog.workspace.config.review.splits_first
    with_class = set(backlog.labels.image_id[backlog.selected].tolist())
    for image in sorted(backlog.images.values(), key=lambda image: image.split not in first):
        if backlog.selection.takes_image(image) and (image.id in with_class or not backlog.selection.classes):
            yield from cells.parts(image)


def _task(backlog: Backlog, cell: Cell, share: Floats) -> Task:
    rows = np.arange(*np.searchsorted(backlog.labels.image_id, [cell.image_id, cell.image_id + 1]))
    boxes = backlog.labels.boxes[rows]
    own = ((boxes[:, :2] >= share[:2]) & (boxes[:, :2] < share[2:])).all(1) & cells.holds(cell, boxes)
    subjects = tuple(backlog.subject(row) for row in rows[own & ~backlog.sampled[rows]])
    return Task("image", (cell,), subjects, "Draw a box around every object that has no outline yet.")
