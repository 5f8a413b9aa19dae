"""What the network is shown in training. A lesson depends on its number alone, so a run resumes exactly."""

import math
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
import torch
from mmdet.structures import DetDataSample
from mmengine.structures import InstanceData
from mmrotate.structures import RotatedBoxes
from numpy.typing import NDArray

from rsar_builder.geometry.boxes import Floats, Integers, from_horizontal
from rsar_builder.geometry.window import Window
from rsar_builder.images.crop import crop
from rsar_builder.images.scene import Pixels, open_scene
from rsar_builder.labelling.detector.framing import mirror, mirror_boxes
from rsar_builder.labelling.detector.recipe import Design
from rsar_builder.labelling.engine import Samples

_BACKGROUND = 0.2  # share of close-ups taken anywhere, so that land and clutter are learnt as no object
_AS_SEARCHED = 0.25  # share of small objects shown at the zoom of the search, not enlarged for reading
_SHIFT = 0.2  # of a close-up, at most
_LOG_ZOOM = 0.25  # at most


@dataclass(frozen=True)
class Lesson:
    pixels: Pixels
    rows: Integers
    """The samples whose centres it shows."""
    boxes: Floats
    """(N, 5): their boxes in the window."""


class Lessons:
    """An endless, shuffled course. An epoch shows once each window in which an object will be read."""

    def __init__(self, samples: Samples, design: Design, seed: int) -> None:
        framing = design.framing
        self._samples, self._framing, self._symmetries, self._seed = samples, framing, design.symmetries, seed
        self._starts = np.searchsorted(samples.image, np.arange(len(samples.files) + 1))
        rotated = ~np.isnan(samples.corrections[:, 0])
        self._boxes = np.where(rotated[:, None], samples.corrections, from_horizontal(samples.horizontal))
        self._fields: dict[str, NDArray[Any]] = {
            "labels": np.searchsorted(design.classes, samples.classes),
            "q": np.where(rotated, 1.0, samples.q).astype(np.float32),
            "headless": samples.headless,
            "rotated": rotated,
        }
        self._windows = [
            (image, window)
            for image in np.unique(samples.image).tolist()
            for window in dict.fromkeys(
                framing.around(samples.files[image], samples.horizontal[self._rows(image)])
            )
        ]
        self.per_epoch = len(self._windows)

    def __getitem__(self, number: int) -> Lesson:
        epoch, place = divmod(number, self.per_epoch)
        random = np.random.default_rng([self._seed, epoch, place, 1])
        image, window = self._windows[_shuffled(self.per_epoch, self._seed, epoch)[place]]
        if self._framing.zoom is not None:
            image, window = self._vary(image, window, self._framing.zoom, random)
        with open_scene(self._samples.files[image]) as scene:
            pixels = crop(scene, window)
        rows = self._rows(image)
        boxes = window.boxes_in_window(self._boxes[rows])
        shown = ((boxes[:, :2] >= 0) & (boxes[:, :2] < window.columns)).all(1)
        symmetry = int(random.integers(self._symmetries))
        return Lesson(
            mirror(pixels, symmetry), rows[shown], mirror_boxes(boxes[shown], window.columns, symmetry)
        )

    def truth(self, lesson: Lesson, device: torch.device) -> DetDataSample:
        """A lesson's boxes as mmrotate takes them, with the fields that `UCRH2RBoxV2Head` reads."""
        fields = {name: torch.from_numpy(values[lesson.rows]) for name, values in self._fields.items()}
        boxes = RotatedBoxes(torch.from_numpy(lesson.boxes).float())
        return DetDataSample(gt_instances=InstanceData(bboxes=boxes, **fields).to(device))

    def _rows(self, image: int) -> Integers:
        return np.arange(self._starts[image], self._starts[image + 1])

    def _vary(
        self, image: int, window: Window, searched: float, random: np.random.Generator
    ) -> tuple[int, Window]:
        if random.random() < _BACKGROUND:
            image = int(random.integers(len(self._samples.files)))
            file = self._samples.files[image]
            centre = random.random(2) * (file.width, file.height)
            zoom = searched / 3 ** random.random()
        else:
            zoom = min(window.zoom, searched) if random.random() < _AS_SEARCHED else window.zoom
            zoom *= math.exp(random.uniform(-_LOG_ZOOM, _LOG_ZOOM))
            shift = random.uniform(-_SHIFT, _SHIFT, 2) * window.columns / zoom
            centre = window.points_in_image([window.columns / 2] * 2) + shift
        return image, Window.square(centre[0], centre[1], window.columns / zoom, window.columns)


@lru_cache(2)
def _shuffled(count: int, seed: int, epoch: int) -> Integers:
    return np.random.default_rng([seed, epoch]).permutation(count)
