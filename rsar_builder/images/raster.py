"""Rasters through rasterio: any depth and any size, read by window."""

import re
import warnings
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import rasterio
import rasterio.env
import rasterio.transform
import rasterio.warp
from numpy.typing import ArrayLike, NDArray
from rasterio._err import CPLE_BaseError
from rasterio.control import GroundControlPoint
from rasterio.enums import ColorInterp
from rasterio.errors import CRSError, NotGeoreferencedWarning, RasterioError

from rsar_builder.errors import ImageError, stale_image
from rsar_builder.geometry.boxes import Floats
from rsar_builder.images.info import Georeference, ImageFile
from rsar_builder.images.limits import check_layout, check_size
from rsar_builder.images.stretch import apply_stretch, fit_stretch

warnings.filterwarnings("ignore", category=NotGeoreferencedWarning)
# All threads share this cache, which by default may grow to a twentieth of the machine's memory.
rasterio.env.set_gdal_config("GDAL_CACHEMAX", 2**28)

# Naming the driver keeps GDAL from formats that point at other files or at the network.
_DRIVERS = {".tif": "GTiff", ".png": "PNG", ".jpg": "JPEG", ".bmp": "BMP"}
_NEWER_CODECS = ("ZSTD", "LZMA", "LERC", "JXL")
_VALUES_AT_ONCE = 2**22
_SAMPLE_GRID, _SAMPLE_SIDE = 16, 128  # a stretch is fitted to this grid of patches of this side
_POLARISATION = re.compile(r"(?<![a-z])[hv]{2}(?![a-z])", re.IGNORECASE)
_LUMA = np.array([0.299, 0.587, 0.114])
_NOT_ON_EARTH = "Its georeference gives no longitude and latitude."


@dataclass(frozen=True)
class Raster:
    """A `Scene` that stays on disk."""

    file: ImageFile
    dataset: Any

    @property
    def size(self) -> tuple[int, int]:
        return self.file.width, self.file.height

    def read(self, x0: int, y0: int, x1: int, y1: int, size: tuple[int, int]) -> NDArray[np.uint8]:
        step = max(_VALUES_AT_ONCE // ((x1 - x0) * self.dataset.count), 1)
        narrowed = np.empty((y1 - y0, size[0]), np.uint8)
        for top in range(y0, y1, step):
            strip = self._grey(x0, top, x1, min(top + step, y1))
            rows = slice(top - y0, top - y0 + len(strip))
            narrowed[rows] = cv2.resize(strip, (size[0], len(strip)), interpolation=cv2.INTER_AREA)
        return np.asarray(cv2.resize(narrowed, size, interpolation=cv2.INTER_AREA), np.uint8)

    def read_native(
        self, x0: int, y0: int, x1: int, y1: int, bands: tuple[int, ...] | None = None
    ) -> NDArray[Any]:
        """The file's own values (bands, rows, columns)."""
        with rasterio.Env(
            GDAL_ERROR_ON_LIBJPEG_WARNING="TRUE"
        ):  # else a JPEG that was cut short ends in grey
            return np.asarray(self.dataset.read(bands, window=((y0, y1), (x0, x1))))

    @cached_property
    def is_colour(self) -> bool:
        return self.file.stretch is None and self.dataset.count >= 3

    @property
    def is_widely_read(self) -> bool:
        """Whether OpenCV, which training tools load images with, reads this 8-bit TIFF."""
        compression = self.dataset.tags(ns="IMAGE_STRUCTURE").get("COMPRESSION", "")
        return self._bits in (1, 8) and not compression.startswith(_NEWER_CODECS)

    @property
    def _bits(self) -> int:
        return int(self.dataset.tags(1, "IMAGE_STRUCTURE").get("NBITS", 8))

    @cached_property
    def _palette(self) -> NDArray[np.uint8] | None:
        """The grey of each value, where a value is not its own grey."""
        if self.dataset.colorinterp[0] != ColorInterp.palette:
            top = 2**self._bits - 1
            is_negative = "MINISWHITE" in self.dataset.tags(ns="IMAGE_STRUCTURE")
            ramp = np.linspace(0, 255, top + 1).round().astype(np.uint8)
            return ramp[::-1] if is_negative else ramp if top < 255 else None
        colours = [colour[:3] for _, colour in sorted(self.dataset.colormap(1).items())]
        return np.asarray(np.rint(colours @ _LUMA), np.uint8)

    def _grey(self, x0: int, y0: int, x1: int, y1: int) -> NDArray[Any]:
        if stretch := self.file.stretch:
            return apply_stretch(
                self.read_native(x0, y0, x1, y1, stretch.bands), self.dataset.nodata, stretch
            )
        if self.is_colour:
            colour = cv2.merge(list(self.read_native(x0, y0, x1, y1, (1, 2, 3))))
            return np.asarray(cv2.cvtColor(colour, cv2.COLOR_RGB2GRAY))
        (grey,) = self.read_native(x0, y0, x1, y1, (1,))
        return np.asarray(grey if self._palette is None else self._palette.take(grey, mode="clip"))


@contextmanager
def open_raster(file: ImageFile) -> Iterator[Raster]:
    with _open(file.path, file.suffix) as dataset:
        if dataset.shape != (file.height, file.width):
            raise stale_image(file.path)
        yield Raster(file, dataset)


def describe_raster(path: Path, suffix: str) -> ImageFile:
    """Checks a raster against the limits, reads its georeference and fits its stretch."""
    with _open(path, suffix) as dataset:
        check_size(dataset.width, dataset.height, suffix, path.stat().st_size)
        rows, columns = dataset.block_shapes[0]
        value_bytes = np.dtype(dataset.dtypes[0].replace("complex_int16", "complex64")).itemsize
        check_layout(dataset.count, rows * columns * dataset.count * value_bytes)
        file = ImageFile(path, dataset.width, dataset.height, suffix, None, _georeference(dataset))
        bands = [n for n, kind in enumerate(dataset.colorinterp, 1) if kind != ColorInterp.alpha] or [1]
        if dataset.dtypes[0] == "uint8" and len(bands) in (1, 3):
            return file
        # Beside its polarisations a product may hold bands such as the incidence angle.
        polarisations = [n for n in bands if _POLARISATION.search(dataset.descriptions[n - 1] or "")]
        used = tuple(polarisations or bands)
        raster = Raster(file, dataset)
        stretch = fit_stretch(_sample(raster, used), dataset.nodata, used, _corners(raster, used))
        return replace(file, stretch=stretch)


def longitude_latitude(georeference: Georeference, points: ArrayLike) -> Floats:
    """Where pixel positions (..., 2) lie on the Earth, in WGS 84 degrees.

    Raises `ImageError` for a local grid, another planet, or coordinates that their system cannot have.
    """
    x, y = np.asarray(points, float).reshape(-1, 2).T
    if georeference.control_points:
        with rasterio.transform.GCPTransformer(control_points(georeference), tps=True) as transformer:
            east, north = transformer.xy(y, x, offset="ul")
    else:
        east, north = np.reshape(georeference.transform, (2, 3)) @ [x, y, np.ones_like(x)]
    try:
        degrees = np.column_stack(rasterio.warp.transform(georeference.crs, "EPSG:4326", east, north))
    except CPLE_BaseError as error:
        raise ImageError(_NOT_ON_EARTH) from error
    if not (np.abs(degrees) <= (720, 90)).all():
        raise ImageError(_NOT_ON_EARTH)
    return degrees.reshape(np.shape(points))


def control_points(georeference: Georeference) -> list[Any]:
    # Left unnamed, each point would get a random name, and a tile other bytes each time.
    return [
        GroundControlPoint(y, x, *place, id=str(number))
        for number, (x, y, *place) in enumerate(georeference.control_points, 1)
    ]


@contextmanager
def _open(path: Path, suffix: str) -> Iterator[Any]:
    try:
        with rasterio.Env(GDAL_DISABLE_READDIR_ON_OPEN="TRUE"):  # else each open lists the whole folder
            dataset = rasterio.open(path.absolute(), driver=_DRIVERS[suffix])
        with closing(dataset):
            yield dataset
    except (RasterioError, CRSError) as error:
        raise ImageError(f"{path} cannot be decoded: {error.__cause__ or error}") from error


def _georeference(dataset: Any) -> Georeference | None:
    if dataset.crs and not dataset.transform.is_identity:
        return Georeference(dataset.crs.to_wkt(), tuple(dataset.transform)[:6])
    points, crs = dataset.gcps
    if len(points) < 3 or not crs:
        return None
    places = tuple((point.col, point.row, point.x, point.y, point.z or 0.0) for point in points)
    return Georeference(crs.to_wkt(), tuple(rasterio.transform.from_gcps(points))[:6], places)


def _sample(raster: Raster, bands: tuple[int, ...]) -> NDArray[Any]:
    """Values (bands, N) at full resolution, since averaging would take the speckle out of them."""

    def spans(length: int) -> list[tuple[int, int]]:
        side = _SAMPLE_SIDE // int(np.ceil(np.sqrt(len(bands))))
        if length <= _SAMPLE_GRID * side:
            return [(0, length)]
        return [
            (start, start + side) for start in np.linspace(0, length - side, _SAMPLE_GRID, dtype=int).tolist()
        ]

    width, height = raster.size
    patches = [
        raster.read_native(x0, y0, x1, y1, bands) for y0, y1 in spans(height) for x0, x1 in spans(width)
    ]
    return np.concatenate([patch.reshape(len(bands), -1) for patch in patches], 1)


def _corners(raster: Raster, bands: tuple[int, ...]) -> list[float]:
    width, height = raster.size
    # The last row first: sampling has just ended there, and a PNG can only be decoded from the top.
    pixels = [raster.read_native(x, y, x + 1, y + 1, bands) for y in (height - 1, 0) for x in (0, width - 1)]
    return list(np.ravel(pixels).tolist())
