"""Writing `objects.geojson`: the objects of georeferenced images, in WGS 84 as RFC 7946 asks."""

import numpy as np
import shapely
from pydantic_core import to_json

from rsar_builder.errors import ImageError
from rsar_builder.formats.contents import Contents, Files
from rsar_builder.geometry.boxes import corners
from rsar_builder.images.raster import longitude_latitude
from rsar_builder.progress import log

_DECIMALS = 8  # of a degree: about a millimetre


def geojson_files(contents: Contents) -> Files:
    """An object that several tiles show is written once, with a tile that shows it whole if there is one."""
    features: dict[int, dict[str, object]] = {}
    unplaced: dict[str, ImageError] = {}
    for image, rows in contents.by_image():
        if image.georeference is None or rows.start == rows.stop:
            continue
        boxes = contents.boxes[rows]
        try:
            places = longitude_latitude(image.georeference, corners(boxes.boxes))
        except ImageError as error:
            unplaced[image.tile_of or image.stem] = error
            continue
        # A box across the antimeridian stays small, and does not go round the globe.
        places[..., 0] = np.unwrap(places[..., 0], period=360)
        for row, key in enumerate(boxes.object_id.tolist()):
            if key in features and boxes.cut[row]:
                continue
            features[key] = {
                "type": "Feature",
                "id": key,
                "geometry": shapely.orient_polygons(
                    shapely.Polygon(places[row].round(_DECIMALS))
                ).__geo_interface__,
                "properties": {
                    "class": boxes.classes[row],
                    "origin": boxes.origin[row],
                    "expected_iou": float(boxes.expected_iou[row]),
                    "difficult": bool(boxes.difficult[row]),
                    "image": image.stem,
                    "split": image.split,
                    "source": image.source,
                },
            }
    if unplaced:
        first = min(unplaced)
        log(f"Images left out of objects.geojson: {len(unplaced):,}, such as {first}. {unplaced[first]}")
    collection = {"type": "FeatureCollection", "features": list(features.values())}
    yield "objects.geojson", to_json(collection, inf_nan_mode="null")
