"""Simulated scenes on disk, as a source that `rsar ingest` reads."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, TypeAlias

import cv2
import numpy as np

from rsar_builder.geometry.boxes import corners
from rsar_builder.simulation.scene import simulate_scene
from rsar_builder.simulation.targets import CLASSES

Style: TypeAlias = Literal["envelope", "tight"]
STYLES: tuple[Style, ...] = ("envelope", "tight")


@dataclass(frozen=True)
class SimulatedSource:
    labels: Path
    """The COCO file of horizontal boxes."""
    images: Path
    truth: Path
    """A folder with a DOTA file for each image."""
    boxes: int


def write_source(
    folder: Path,
    truth: Path,
    images: int = 20,
    *,
    style: Style = "envelope",
    seed: int = 0,
    size: int | tuple[int, int] = 256,
    shares: Mapping[str, float] | None = None,
    lengths: tuple[float, float] = (5, 250),
    inshore: float = 0.35,
    suffix: str = ".png",
) -> SimulatedSource:
    """Writes `folder/annotations.json`, `folder/images/` and, outside the source, `truth/`.

    Image i is `simulate_scene((seed, i), …)` and is named for both, so sources can share a truth folder.
    """
    (folder / "images").mkdir(parents=True, exist_ok=True)
    truth.mkdir(parents=True, exist_ok=True)
    listed: list[dict[str, Any]] = []
    annotations: list[dict[str, Any]] = []
    for index in range(images):
        scene = simulate_scene((seed, index), size, shares, lengths, inshore)
        stem = f"scene{seed}_{index:05}"
        cv2.imencode(suffix, scene.pixels)[1].tofile(folder / "images" / f"{stem}{suffix}")
        height, width = scene.pixels.shape
        listed.append({"id": index + 1, "file_name": f"{stem}{suffix}", "width": width, "height": height})
        horizontal = scene.envelopes if style == "envelope" else scene.tight
        bboxes = np.column_stack([horizontal[:, :2], horizontal[:, 2:] - horizontal[:, :2]]).round(2)
        for bbox, name in zip(bboxes.tolist(), scene.classes, strict=True):
            keys = {"id": len(annotations) + 1, "image_id": index + 1, "category_id": CLASSES.index(name) + 1}
            annotations.append({**keys, "bbox": bbox, "area": round(bbox[2] * bbox[3], 2), "iscrowd": 0})
        lines = (
            f"{' '.join(f'{value:.2f}' for value in points.flat)} {name} 0\n"
            for points, name in zip(corners(scene.boxes), scene.classes, strict=True)
        )
        (truth / f"{stem}.txt").write_text("".join(lines), "utf-8")
    categories = [{"id": CLASSES.index(name) + 1, "name": name} for name in shares or CLASSES]
    labels = folder / "annotations.json"
    labels.write_text(json.dumps({"images": listed, "annotations": annotations, "categories": categories}))
    return SimulatedSource(labels, folder / "images", truth, len(annotations))
