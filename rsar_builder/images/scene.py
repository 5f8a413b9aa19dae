"""An open image that gives 8-bit grey pixels for any part of itself."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Protocol, TypeAlias

import cv2
import numpy as np
from numpy.typing import NDArray

from rsar_builder.errors import ImageError
from rsar_builder.images.info import ImageFile

Pixels: TypeAlias = NDArray[np.uint8]


class Scene(Protocol):
    @property
    def size(self) -> tuple[int, int]:
        """Width and height."""

    def read(self, x0: int, y0: int, x1: int, y1: int, size: tuple[int, int]) -> Pixels:
        """Grey pixels of a box inside the image, area-averaged to `size` (columns, rows)."""


@dataclass(frozen=True)
class DecodedScene:
    """A scene that is whole in memory, as (rows, columns) grey."""

    pixels: Pixels

    @property
    def size(self) -> tuple[int, int]:
        return self.pixels.shape[1], self.pixels.shape[0]

    def read(self, x0: int, y0: int, x1: int, y1: int, size: tuple[int, int]) -> Pixels:
        part = self.pixels[y0:y1, x0:x1]
        if size == (x1 - x0, y1 - y0):
            return part
        return np.asarray(cv2.resize(part, size, interpolation=cv2.INTER_AREA), np.uint8)


@contextmanager
def open_scene(file: ImageFile) -> Iterator[Scene]:
    """Opens an ingested image. Safe to call from several threads, each with its own scene."""
    pixels = cv2.imdecode(
        np.fromfile(file.path, np.uint8), cv2.IMREAD_GRAYSCALE | cv2.IMREAD_IGNORE_ORIENTATION
    )
    if pixels is None:
        raise ImageError(f"{file.path} can no longer be decoded. Run `rsar ingest` again.")
    yield DecodedScene(np.asarray(pixels, np.uint8))
