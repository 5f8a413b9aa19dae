import json

import cv2
import numpy as np
import pytest

from rsar_builder.clean import clean
from rsar_builder.ingest import add_source, ingest
from rsar_builder.workspace.inventory import read_images, read_labels


class Bench:
    """A workspace with one COCO source for official splits and one for unsplit images."""

    def __init__(self, workspace, folder):
        self.workspace, self.folder, self.entries = workspace, folder, {}

    @staticmethod
    def sea(seed, ships=(), width=256, height=192):
        """Four-look speckle with a bright rectangle for each (x0, y0, x1, y1)."""
        level = np.full((height, width), 40.0)
        for x0, y0, x1, y1 in ships:
            level[y0:y1, x0:x1] = 190
        speckle = np.sqrt(np.random.default_rng(seed).gamma(4, 1 / 4, level.shape))
        return (level * speckle).clip(0, 255).astype(np.uint8)

    def add(self, name, pixels, boxes=(), split=None):
        """A box may have its class as a fifth item. `pixels` is None for a file that is already written."""
        path = self.path(name, split)
        if pixels is not None:
            cv2.imwrite(str(path), np.ascontiguousarray(pixels))
        self.entries[path.stem] = path, split, boxes

    def path(self, name, split):
        folder = self.folder / ("official" if split else "loose") / "images"
        folder.mkdir(parents=True, exist_ok=True)
        return folder / (name if "." in name else f"{name}.png")

    def remove(self, stem):
        self.entries.pop(stem)[0].unlink()

    def configure(self, text):
        with self.workspace.config_path.open("a") as config:
            config.write(f"\n[clean]\n{text}\n")
        self.workspace.reload_config()

    def ingest(self):
        files = {}
        for number, (path, split, boxes) in enumerate(self.entries.values()):
            categories = [{"id": 0, "name": "ship"}, {"id": 1, "name": "tank"}]
            coco = files.setdefault(
                path.parents[1] / f"{split or 'boxes'}.json",
                {"images": [], "annotations": [], "categories": categories},
            )
            coco["images"].append({"id": number, "file_name": path.name})
            for x0, y0, x1, y1, *name in boxes:
                box = {"bbox": [x0, y0, x1 - x0, y1 - y0], "category_id": int(name == ["tank"])}
                coco["annotations"].append({"id": len(coco["annotations"]), "image_id": number, **box})
        for stale in self.folder.glob("*/*.json"):
            stale.unlink()
        for path, coco in files.items():
            path.write_text(json.dumps(coco))
        for source in sorted({path.parent for path in files}):
            add_source(self.workspace, source)
        ingest(self.workspace)

    def run(self):
        """Ingests and cleans. Returns each finding's action by its id."""
        self.ingest()
        self.result = clean(self.workspace)
        return {finding.id: finding.action for finding in self.result.findings}

    def splits(self):
        return {image.stem: image.split for image in read_images(self.workspace).values()}

    def labels(self, stem):
        labels = read_labels(self.workspace)
        images = read_images(self.workspace, with_dropped=True).values()
        return labels[labels.image_id == next(image.id for image in images if image.stem == stem)]

    def decide(self, object_id, verdict, box=(None,) * 5, class_name=None):
        """Stores a simulated annotator's decision, as review does."""
        with self.workspace.transaction() as database:
            row = database.execute(
                "INSERT INTO decisions (object_id, revision, verdict, class, cx, cy, w, h, theta, annotator,"
                " decided_at) VALUES (?, 1, ?, ?, ?, ?, ?, ?, ?, 'simulated', '2025-01-01')",
                (int(object_id), verdict, class_name, *box),
            )
            database.execute(
                "UPDATE objects SET decision_id = ? WHERE id = ?", (row.lastrowid, int(object_id))
            )


@pytest.fixture
def bench(workspace, tmp_path):
    return Bench(workspace, tmp_path / "sources")
