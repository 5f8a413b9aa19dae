"""COCO to DOTA with Datumaro, for `benchmarks.convert`: python datumaro_convert.py SOURCE TARGET.

It runs in Datumaro's own environment. `datum convert` alone would write empty label files, since
its DOTA writer takes rotated boxes only and its COCO reader gives polygons.
"""

import sys

import datumaro as dm
from datumaro.components.annotation import RotatedBbox


class RotateBoxes(dm.ItemTransform):
    def transform_item(self, item):
        boxes = [
            RotatedBbox.from_rectangle(each.get_points(), label=each.label)
            for each in item.annotations
            if isinstance(each, dm.Polygon)
        ]
        return item.wrap(annotations=boxes)


dataset = dm.Dataset.import_from(sys.argv[1], "coco_instances")
dataset.transform(RotateBoxes).export(sys.argv[2], "dota", save_media=True)
