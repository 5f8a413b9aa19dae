"""Workspaces that are ingested for real, and whose pseudo-labels are boxes that the test chose."""

import json
from dataclasses import dataclass, field

import cv2
import numpy as np
import pytest
import rasterio
import tomlkit

from rsar_builder.clean import clean
from rsar_builder.geometry.boxes import envelope, normalise
from rsar_builder.ingest import add_source, ingest
from rsar_builder.workspace import Workspace
from rsar_builder.workspace.inventory import UNLABELLED, read_images, read_labels
from rsar_builder.workspace.proposals import add_model, add_proposals

# For each file: its split, its size, and each object's class and rotated box.
SCENES = {
    "harbour.jpg": ("train", (160, 120), [("ship", 40, 30, 50, 12, 0.5), ("oil tank", 110, 80, 20, 20, 0)]),
    "edge.png": ("train", (96, 128), [("ship", 6, 60, 44, 10, -0.3), ("ship", 80, 120, 40, 9, 1.2)]),
    "sea.png": ("train", (64, 64), []),
    "海 #1%.png": ("val", (100, 100), [("船<b>", 50.25, 49.5, 30, 8, -1.4)]),
    "strait.bmp": ("test", (128, 90), [("ship", 64, 45, 70, 14, 0.1)]),
}


@dataclass
class Project:
    workspace: Workspace
    truth: dict = field(default_factory=dict)
    """Each stem's classes and boxes."""

    def add(self, name, scenes, label=True):
        """Ingests and cleans a COCO source of the boxes' envelopes. Each `.tif` is a 16-bit GeoTIFF."""
        folder = self.workspace.root.parent / name
        for split in {scene[0] for scene in scenes.values()}:
            (folder / split).mkdir(parents=True, exist_ok=True)
            images, annotations, classes = [], [], {}
            for file, (_, size, objects) in ((f, s) for f, s in scenes.items() if s[0] == split):
                path = folder / split / file
                draw(path, size)
                boxes = normalise([each[1:] for each in objects])
                self.truth[path.stem] = [each[0] for each in objects], boxes
                images.append({"id": len(images) + 1, "file_name": file, "width": size[0], "height": size[1]})
                for (class_name, *_), (x0, y0, x1, y1) in zip(objects, envelope(boxes), strict=True):
                    category = classes.setdefault(class_name, len(classes) + 1)
                    box = [x0, y0, x1 - x0, y1 - y0]
                    annotations.append(
                        {
                            "id": len(annotations) + 1,
                            "image_id": len(images),
                            "category_id": category,
                            "bbox": box,
                        }
                    )
            categories = [{"id": key, "name": each} for each, key in classes.items()]
            document = {"images": images, "annotations": annotations, "categories": categories}
            (folder / f"{split}.json").write_text(json.dumps(document))
        add_source(self.workspace, folder, name=name)
        ingest(self.workspace)
        clean(self.workspace)
        if label:
            self.label()
        return folder

    def label(self):
        labels, images = read_labels(self.workspace), read_images(self.workspace)
        waiting = labels[labels.origin == UNLABELLED]
        boxes = []
        for image_id, horizontal in zip(waiting.image_id, waiting.horizontal, strict=True):
            known = self.truth[images[image_id].stem][1]
            boxes.append(known[np.abs(envelope(known) - horizontal).sum(1).argmin()])
        model = add_model(self.workspace, "chip", "model.safetensors", "a" * 64, "", {"steps": 3})
        count = len(waiting)
        add_proposals(
            self.workspace, model.id, waiting.id, np.zeros(count, int), normalise(boxes), np.full(count, 0.8)
        )

    def decide(self, stem, index, verdict, box=None, class_name=None, ambiguous=False):
        """Stores a simulated annotator's decision on an image's object."""
        with self.workspace.transaction() as database:
            query = "SELECT o.id FROM objects o JOIN images i ON i.id = image_id WHERE stem = ? ORDER BY o.id"
            (key,) = database.execute(query, (stem,)).fetchall()[index]
            box = [None] * 5 if verdict == "deleted" else box or self.truth[stem][1][index].tolist()
            decision = database.execute(
                "INSERT INTO decisions (object_id, revision, verdict, class, cx, cy, w, h, theta, ambiguous,"
                " annotator, decided_at) VALUES (?, 1, ?, ?, ?, ?, ?, ?, ?, ?, 'ann@example.org', '2026')",
                (key, verdict, class_name, *box, ambiguous),
            )
            database.execute("UPDATE objects SET decision_id = ? WHERE id = ?", (decision.lastrowid, key))

    def configure(self, *table, **settings):
        document = section = tomlkit.parse(self.workspace.config_path.read_text("utf-8"))
        for name in table:
            section = section.setdefault(name, tomlkit.table())
        section.update(settings)
        self.workspace.config_path.write_text(tomlkit.dumps(document), "utf-8")
        self.workspace.reload_config()


def draw(path, size):
    speckle = np.random.default_rng(list(path.name.encode())).gamma(2, 30, size[::-1])
    speckle[: size[1] // 4, : size[0] // 4] *= 3  # else cleaning drops it as labelled noise
    if path.suffix != ".tif":
        path.write_bytes(cv2.imencode(path.suffix, speckle.clip(0, 255).astype(np.uint8))[1].tobytes())
        return
    place = {"crs": "EPSG:32633", "transform": rasterio.Affine(10, 0, 500_000, 0, -10, 4_000_000)}
    with rasterio.open(path, "w", "GTiff", *size, 1, dtype="uint16", **place) as raster:
        raster.write((speckle * 40 + 1).astype(np.uint16), 1)


@pytest.fixture
def empty(workspace):
    return Project(workspace)


@pytest.fixture
def project(empty):
    empty.add("coast", SCENES)
    return empty


@pytest.fixture(scope="session")
def snapshot():
    """Gives every file under a folder, with its bytes."""
    return lambda folder: {
        path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()
    }
