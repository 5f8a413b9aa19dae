"""What is recorded about an image when it is ingested. Imports no pixel library."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal, NamedTuple, Self

IMAGE_SUFFIXES = frozenset({".jpg", ".jpeg", ".png", ".bmp", ".tif", ".tiff"})

# Above this an image is read by window. Below it, a whole image on every core fits in memory.
WHOLE_PIXELS = 2**25


@dataclass(frozen=True, slots=True)
class Stretch:
    """How a raster's values become 8-bit grey: 255 · ((level − low) / (high − low)) ^ gamma, clipped.

    A pixel's level is the mean over `bands` of its decibels. No-data is black.
    """

    low: float
    high: float
    gamma: float = 1.0
    values: Literal["linear", "decibels", "iq"] = "linear"
    """`linear` values count as 20 log₁₀ |value|; with `iq` each two bands hold one complex value."""
    bands: tuple[int, ...] = (1,)
    """Numbered from 1."""
    fills: tuple[float, ...] = ()
    """No-data values that the file does not declare, as found from its pixels."""


@dataclass(frozen=True, slots=True)
class Georeference:
    crs: str
    """As WKT."""
    transform: tuple[float, float, float, float, float, float]
    """Affine (a, b, c, d, e, f): a pixel position (x, y) lies at (ax + by + c, dx + ey + f)."""
    control_points: tuple[tuple[float, float, float, float, float], ...] = ()
    """Pixel x and y with map x, y and z. Where a scene has these, `transform` only approximates them."""

    def shifted(self, x: float, y: float) -> Self:
        """The georeference of a tile whose top-left corner is at (`x`, `y`)."""
        a, b, c, d, e, f = self.transform
        return replace(
            self,
            transform=(a, b, a * x + b * y + c, d, e, d * x + e * y + f),
            control_points=tuple((p[0] - x, p[1] - y, p[2], p[3], p[4]) for p in self.control_points),
        )


class PatchPlace(NamedTuple):
    """Where an image's `patches` lie, in bytes."""

    pack: Path
    start: int
    length: int


@dataclass(frozen=True, slots=True)
class ImageFile:
    path: Path
    width: int
    height: int
    suffix: str
    """Of the format that the bytes have, whatever the file is called: .jpg, .png, .bmp or .tif."""
    stretch: Stretch | None = None
    """None for an ordinary 8-bit image."""
    georeference: Georeference | None = None
    patches: PatchPlace | None = None
    sha256: str | None = None
    modified_ns: int | None = None
    """With `sha256`, what ingest saw of a source's image. None for any other."""

    @property
    def is_large(self) -> bool:
        return self.width * self.height > WHOLE_PIXELS

    @property
    def is_raster(self) -> bool:
        """Whether rasterio reads it, by window. OpenCV decodes all others whole."""
        return self.suffix == ".tif" or self.stretch is not None or self.is_large
