"""Drawing the picture of a task. It is all that an annotator, or the server, ever sees of a source."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from rsar_builder.drawing import SOURCE_COLOUR, TRUTH_COLOUR, Colour, Layer, draw_window, encode
from rsar_builder.geometry.boxes import from_horizontal
from rsar_builder.images.scene import Pixels, Scene, open_scene
from rsar_builder.workspace.inventory import Image, Labels
from rsar_builder.workspace.review_tasks import Task

_NEIGHBOUR_COLOUR: Colour = (120, 150, 90)
_GUTTER_GREY = 235
_CLIPPED = (0.005, 0.999)  # the shares of a cell's pixels at which black ends and white begins
_LEAST_RANGE = 48  # grey levels; stretching fewer to full range would make speckle look like objects
_GAMMA = 0.8  # below 1, it lifts a hull out of the dark beside its bright scatterers


@dataclass(frozen=True)
class _Stretched:
    """A scene that gives each part with the contrast that suits that part."""

    scene: Scene

    @property
    def size(self) -> tuple[int, int]:
        return self.scene.size

    def read(self, x0: int, y0: int, x1: int, y1: int, size: tuple[int, int]) -> Pixels:
        part = self.scene.read(x0, y0, x1, y1, size)
        counts = np.bincount(part.ravel()).cumsum()
        low, high = np.searchsorted(counts, np.multiply(_CLIPPED, counts[-1]))
        levels = ((np.arange(256) - low) / max(high - low, _LEAST_RANGE)).clip(0, 1) ** _GAMMA
        return np.asarray(cv2.LUT(part, np.rint(255 * levels).astype(np.uint8)), np.uint8)


def draw(tasks: Sequence[Task], images: Mapping[int, Image], labels: Labels) -> list[bytes]:
    """A JPEG for each task. An image is opened once for all of them."""
    pictures = [np.full((*task.size[::-1], 3), _GUTTER_GREY, np.uint8) for task in tasks]
    places = defaultdict(list)
    for task, picture in zip(tasks, pictures, strict=True):
        for place, cell in enumerate(task.cells):
            places[cell.image_id].append((task, picture, place))
    for image_id, cells in places.items():
        rows = slice(*np.searchsorted(labels.image_id, [image_id, image_id + 1]))
        ids, outlines = labels.id[rows], from_horizontal(labels.horizontal[rows])
        with open_scene(images[image_id].file) as scene:
            for task, picture, place in cells:
                cell, window = task.cells[place], task.cells[place].window
                # A cell without subjects shows the surroundings of those of the first.
                asked = [
                    each.object_id for each in task.subjects if each.cell == place or task.kind != "sheet"
                ]
                own = np.isin(ids, [key for key in asked if key is not None])
                layers: list[Layer] = [(outlines[~own], _NEIGHBOUR_COLOUR), (task.rivals, TRUTH_COLOUR)]
                layers.append((outlines[own], SOURCE_COLOUR))
                view = picture[cell.top : cell.top + window.rows, cell.left : cell.left + window.columns]
                view[:] = draw_window(
                    _Stretched(scene), window, [each for each in layers if np.size(each[0])]
                )
    return [encode(picture, ".jpg") for picture in pictures]
