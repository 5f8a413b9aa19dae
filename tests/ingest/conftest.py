import json
import zlib

import cv2
import numpy as np
import pytest


class Folder:
    """A source under construction. Its images are 200 × 100, and each name has pixels of its own."""

    def __init__(self, path):
        self.path = path
        path.mkdir(parents=True, exist_ok=True)

    def write(self, name, content):
        path = self.path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def image(self, name, seed=None):
        rng = np.random.default_rng(zlib.crc32(bytes(self.path / name)) if seed is None else seed)
        pixels = rng.integers(0, 60, (100, 200), np.uint8)
        pixels[25:35, 15:45] = 255
        return self.write(name, cv2.imencode(name[name.rfind(".") :], pixels)[1].tobytes())

    def voc(self, name, *boxes, filename="stale"):
        """Each box is (x0, y0, x1, y1), perhaps with a class after it."""
        objects = "".join(
            f"<object><name>{box[4] if box[4:] else 'ship'}</name><bndbox><xmin>{box[0]}</xmin>"
            f"<ymin>{box[1]}</ymin><xmax>{box[2]}</xmax><ymax>{box[3]}</ymax></bndbox></object>"
            for box in boxes
        )
        return self.write(name, f"<annotation><filename>{filename}</filename>{objects}</annotation>")

    def labelled(self, stem, *boxes):
        self.image(f"{stem}.png")
        return self.voc(f"{stem}.xml", *(boxes or [(10, 20, 50, 40)]))

    def coco(self, name, images):
        """`images` has each file name's annotations: a bbox, or a dictionary of keys."""
        annotations = [
            {"image_id": key, "category_id": 0} | (each if isinstance(each, dict) else {"bbox": each})
            for key, found in enumerate(images.values())
            for each in found
        ]
        listed = [{"id": key, "file_name": file} for key, file in enumerate(images)]
        categories = [{"id": 0, "name": "ship"}]
        return self.write(
            name, json.dumps({"images": listed, "annotations": annotations, "categories": categories})
        )


@pytest.fixture
def folder(tmp_path):
    return lambda name: Folder(tmp_path / name)


@pytest.fixture
def source(folder):
    return folder("ships")


@pytest.fixture
def configure(workspace):
    """Adds lines at the end of rsar.toml, and so to the table of the last source."""

    def append(lines):
        with workspace.config_path.open("a", encoding="utf-8") as file:
            file.write(f"{lines}\n")
        workspace.reload_config()

    return append
