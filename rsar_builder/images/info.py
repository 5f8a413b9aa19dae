"""What is recorded about an image when it is ingested. Imports no pixel library."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True, slots=True)
class Stretch:
    """How a raster's values become 8-bit grey."""

    low: float
    high: float


@dataclass(frozen=True, slots=True)
class Georeference:
    crs: str
    """As WKT."""
    transform: tuple[float, float, float, float, float, float]
    """Affine (a, b, c, d, e, f): a pixel position (x, y) lies at (ax + by + c, dx + ey + f)."""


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
