"""An open image that gives 8-bit grey pixels for any part of itself."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Protocol, TypeAlias

import cv2
import numpy as np
from numpy.typing import NDArray

from rsar_builder.errors import stale_image
from rsar_builder.files import hash_file
from rsar_builder.images.info import ImageFile

Pixels: TypeAlias = NDArray[np.uint8]

OVERVIEW_SIDE = 4096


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


def overview(scene: Scene) -> Pixels:
    """The whole scene, shrunk if it is longer than `OVERVIEW_SIDE`."""
    width, height = scene.size
    shrink = min(OVERVIEW_SIDE / max(width, height), 1)
    return scene.read(0, 0, width, height, (math.ceil(width * shrink), math.ceil(height * shrink)))


def decode(encoded: bytes) -> Pixels | None:
    """An ordinary image's grey pixels, or None if it is damaged."""
    flags = cv2.IMREAD_GRAYSCALE | cv2.IMREAD_IGNORE_ORIENTATION
    if encoded.startswith(b"\xff\xd8") and not encoded.endswith(b"\xff\xd9"):
        # Many whole JPEGs lack their end marker, and the decoder reads a few bytes ahead. With the marker
        # added instead, one that was cut short would decode too, its lost rows grey.
        encoded += bytes(16)
    pixels = cv2.imdecode(np.frombuffer(encoded, np.uint8), flags) if encoded else None
    return None if pixels is None else np.asarray(pixels, np.uint8)


def _is_as_ingested(file: ImageFile) -> bool:
    try:
        modified_ns = file.path.stat().st_mtime_ns
    except FileNotFoundError:
        return False
    return modified_ns == file.modified_ns or _checksum(file.path, modified_ns) == file.sha256


@lru_cache(maxsize=1024)
def _checksum(path: Path, _modified_ns: int) -> str:
    """Copying a source gives its files new times, and a large scene is opened many times over."""
    return hash_file(path)


@contextmanager
def open_scene(file: ImageFile) -> Iterator[Scene]:
    """Opens an ingested image. Safe to call from several threads, each with its own scene."""
    if file.sha256 and not _is_as_ingested(file):
        raise stale_image(file.path)
    if file.is_raster:
        from rsar_builder.images.raster import open_raster

        with open_raster(file) as raster:
            yield raster
        return
    pixels = decode(file.path.read_bytes())
    if pixels is None or pixels.shape != (file.height, file.width):
        raise stale_image(file.path)
    yield DecodedScene(pixels)
