"""Image files made from windows on a scene: its tiles, or the whole of a stretched raster."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from rsar_builder.geometry.window import Window
from rsar_builder.images.info import Georeference, ImageFile
from rsar_builder.images.scene import open_scene


class _Part(NamedTuple):
    bands: NDArray[Any]
    """(bands, rows, columns)."""
    nodata: float | None = None
    descriptions: tuple[str | None, ...] = ()


def export_suffix(file: ImageFile, native: bool) -> str:
    return ".tif" if file.georeference or (native and file.stretch) else ".png"


def export_windows(file: ImageFile, windows: Sequence[Window], native: bool) -> Iterator[bytes]:
    """A lossless file for each window of whole pixels inside the image; the same bytes every time.

    It holds the grey that every stage sees or, if `native`, the source's own bands, depth and no-data.
    Windows in rows from the top read each part of the scene once.
    """
    bounds = [
        (int(each.x), int(each.y), int(each.x) + each.columns, int(each.y) + each.rows) for each in windows
    ]
    for (x0, y0, _, _), part in zip(bounds, _read(file, bounds, native), strict=True):
        if export_suffix(file, native) == ".tif":
            yield _geotiff(part, file.georeference and file.georeference.shifted(x0, y0))
        else:
            yield cv2.imencode(".png", cv2.merge(list(part.bands[::-1])))[1].tobytes()


def _read(file: ImageFile, bounds: list[tuple[int, int, int, int]], native: bool) -> Iterator[_Part]:
    if native and file.is_raster:
        from rsar_builder.images.raster import open_raster

        with open_raster(file) as raster:
            if file.stretch:
                for box in bounds:
                    yield _Part(raster.read_native(*box), raster.dataset.nodata, raster.dataset.descriptions)
                return
            if raster.is_colour:
                yield from (_Part(raster.read_native(*box, (1, 2, 3))) for box in bounds)
                return
    with open_scene(file) as scene:
        for x0, y0, x1, y1 in bounds:
            yield _Part(scene.read(x0, y0, x1, y1, (x1 - x0, y1 - y0))[np.newaxis])


def _geotiff(part: _Part, georeference: Georeference | None) -> bytes:
    import rasterio

    from rsar_builder.images.raster import control_points

    count, height, width = part.bands.shape
    profile = {
        "count": count,
        "height": height,
        "width": width,
        "dtype": part.bands.dtype,
        "nodata": part.nodata,
    }
    if georeference and georeference.control_points:
        profile |= {"crs": georeference.crs, "gcps": control_points(georeference)}
    elif georeference:
        profile |= {"crs": georeference.crs, "transform": rasterio.Affine(*georeference.transform)}
    # Uncompressed: speckle shrinks by a tenth or so, for several times the work.
    with rasterio.MemoryFile() as memory:
        with memory.open(driver="GTiff", **profile) as tile:
            if any(part.descriptions):
                tile.descriptions = part.descriptions
            tile.write(part.bands)
        return bytes(memory.read())
