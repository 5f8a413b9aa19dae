"""Writing COCO: `annotations/SPLIT.json`, whose file names start from `SPLIT/images`."""

import json

import numpy as np

from rsar_builder.formats.contents import DECIMALS, Contents, Files
from rsar_builder.formats.manifest import Manifest


def coco_files(contents: Contents, manifest: Manifest) -> Files:
    """`bbox` is the envelope and `segmentation` the four corners. Ids are unique across the splits."""
    categories = {name: key for key, name in enumerate(manifest.classes, 1)}
    licences = {source.name: key for key, source in enumerate(manifest.sources, 1)}
    splits = contents.of_boxes("split")
    for split in contents.splits():
        rows = np.flatnonzero(splits == split)
        boxes = contents.boxes[rows]
        corners = boxes.corners()
        low, high = corners.reshape(-1, 4, 2).min(1), corners.reshape(-1, 4, 2).max(1)
        columns = {
            "id": (rows + 1).tolist(),
            "image_id": (boxes.image + 1).tolist(),
            "category_id": [categories[name] for name in boxes.classes],
            "bbox": np.hstack([low, high - low]).round(DECIMALS).tolist(),
            "segmentation": corners[:, None].tolist(),
            "area": boxes.boxes[:, 2:4].prod(1).round(DECIMALS).tolist(),
            "iscrowd": [0] * len(rows),
            "difficult": boxes.difficult.astype(int).tolist(),
            "origin": boxes.origin.tolist(),
        }
        document = {
            "info": {"description": manifest.name, "version": manifest.version, "url": manifest.url or ""},
            "licenses": [
                {"id": licences[source.name], "name": source.licence or "not stated", "url": ""}
                for source in manifest.sources
            ],
            "categories": [
                {"id": key, "name": name, "supercategory": ""} for name, key in categories.items()
            ],
            "images": [
                {
                    "id": key,
                    "file_name": image.stem + image.suffix,
                    "width": image.width,
                    "height": image.height,
                    "license": licences[image.source],
                }
                for key, image in enumerate(contents.images, 1)
                if image.split == split
            ],
            "annotations": [
                dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)
            ],
        }
        # pycocotools opens the file in the locale's encoding, so it is kept to ASCII.
        yield f"annotations/{split}.json", json.dumps(document, separators=(",", ":")).encode()
