"""Cutting a large scene into overlapping tiles, and sharing its objects out among them."""

import math
from dataclasses import dataclass

import numpy as np

from rsar_builder.config.release import Release
from rsar_builder.geometry.boxes import Flags, Floats, Integers
from rsar_builder.geometry.window import Window
from rsar_builder.images.info import ImageFile

# An ordinary image is worth more byte for byte than a raster, which has to be drawn anew in any case.
_TILE_ORDINARY_ABOVE = 4096
_TILE_RASTER_ABOVE = 2048
_WHOLE = 1 - 1e-6


@dataclass(frozen=True)
class Sightings:
    """Which tile lists which object, ordered by tile."""

    tile: Integers
    row: Integers
    cut: Flags


def tile_windows(file: ImageFile, settings: Release) -> list[Window]:
    """Row by row, the last of each moved back to end at the edge. Empty for an image that stays whole."""
    limit = settings.tile_above
    if limit is None:
        limit = _TILE_RASTER_ABOVE if file.stretch else _TILE_ORDINARY_ABOVE
    if max(file.width, file.height) <= max(limit, settings.tile):
        return []

    def starts(length: int) -> list[int]:
        last = max(length - settings.tile, 0)
        step = settings.tile - settings.overlap
        return [min(index * step, last) for index in range(math.ceil(last / step) + 1)]

    columns, rows = min(settings.tile, file.width), min(settings.tile, file.height)
    return [Window(x, y, columns, rows) for y in starts(file.height) for x in starts(file.width)]


def sightings(windows: list[Window], boxes: Floats, least_visible: float) -> Sightings:
    """An object is listed by each tile that shows `least_visible` of it, and by the one that shows most.

    Shares are of the part that lies in the scene, so the scene's own edge cuts nothing.
    """
    import shapely

    from rsar_builder.geometry.overlap import polygons

    tiles = shapely.box(*np.array([window.bounds for window in windows]).T)
    shapes, tree = polygons(boxes), shapely.STRtree(tiles)
    # The nearest tiles are those that it touches, and a box just off the scene still has one.
    row, tile = tree.query_nearest(shapes, all_matches=True)
    in_scene = shapely.area(shapely.intersection(shapes, shapely.box(*shapely.total_bounds(tiles))))[row]
    shown = shapely.area(shapely.intersection(shapes[row], tiles[tile]))
    share = np.divide(shown, in_scene, out=np.ones(len(row)), where=in_scene > 0)
    listed = (share > 0) & (share >= least_visible * _WHOLE)
    by_share = np.lexsort((tile, -share, row))
    listed[by_share[np.diff(row[by_share], prepend=-1) > 0]] = True
    order = np.lexsort((row, tile))
    order = order[listed[order]]
    return Sightings(tile[order], row[order], share[order] < _WHOLE)
