"""The chip engine alone on one device, at SARDet-100K's number of boxes.

Times finding the style, training and labelling, from JPEG files to rotated boxes. Simulated scenes of
512 px are listed over and over to make up the number, and each listing is decoded again.
"""

import math
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import click
import cv2
import numpy as np
import torch

from benchmarks.measure import print_markdown
from rsar_builder.images.info import ImageFile
from rsar_builder.labelling.chip.engine import start_engine
from rsar_builder.labelling.chip.training import Recipe, learn
from rsar_builder.labelling.engine import Samples
from rsar_builder.labelling.finish import finish
from rsar_builder.labelling.style_search import search_styles
from rsar_builder.labelling.team import choose_device
from rsar_builder.simulation import simulate_scene

SIDE, BOXES_AN_IMAGE = 512, 2  # SARDet-100K has 2.1


def draw(folder, number):
    scene = simulate_scene((5, number), SIDE, {"ship": 1})
    path = folder / f"{number}.jpg"
    cv2.imwrite(str(path), scene.pixels)
    rows = np.arange(BOXES_AN_IMAGE) % len(scene.boxes)
    return ImageFile(path, SIDE, SIDE, ".jpg"), scene.envelopes[rows], scene.boxes[rows]


def mean_iou(first, second):
    """With OpenCV, so that this runs where shapely is missing."""
    total = 0.0
    for a, b in zip(first, second, strict=True):
        _, points = cv2.rotatedRectangleIntersection(*((r[:2], r[2:4], math.degrees(r[4])) for r in (a, b)))
        shared = 0 if points is None else cv2.contourArea(cv2.convexHull(points))
        total += shared / (a[2] * a[3] + b[2] * b[3] - shared)
    return total / len(first)


@click.command(help=__doc__, context_settings={"show_default": True})
@click.option("--boxes", default=245_653)
@click.option("--scenes", default=2000)
@click.option("--device", default="auto")
def main(boxes, scenes, device):
    with tempfile.TemporaryDirectory() as folder:
        with ProcessPoolExecutor(mp_context=get_context("spawn")) as pool:
            files, horizontal, truth = zip(
                *pool.map(partial(draw, Path(folder)), range(scenes), chunksize=20), strict=True
            )
        horizontal, truth = np.resize(horizontal, (boxes, 4)), np.resize(truth, (boxes, 5))
        image, no = np.arange(boxes) // BOXES_AN_IMAGE, np.zeros(boxes, bool)
        listed = [files[each % scenes] for each in range(image[-1] + 1)]
        samples = Samples(
            listed, image, horizontal, np.full(boxes, "ship", object), np.ones(boxes), no, truth * np.nan
        )

        times = [time.perf_counter()]
        chosen = choose_device(device)
        (style,) = search_styles([samples], start_engine(chosen))
        samples = replace(samples, q=np.full(boxes, style.q))
        times.append(time.perf_counter())
        engine = learn(samples, Recipe(), chosen)
        times.append(time.perf_counter())
        parts = [samples[start : start + 16_384] for start in range(0, boxes, 16_384)]
        labels = [finish(engine.predict(part), part, part.headless)[0] for part in parts]
        times.append(time.perf_counter())

    name = torch.cuda.get_device_name(chosen) if chosen.type == "cuda" else "CPU"
    seconds = [f"{each:.1f}" for each in (*np.diff(times), times[-1] - times[0])]
    distinct = min(boxes, scenes * BOXES_AN_IMAGE)
    quality = mean_iou(np.concatenate(labels)[:distinct], truth[:distinct])
    header = ["device", "boxes", "style, s", "train, s", "label, s", "all, s", "mean IoU (simulated)"]
    print_markdown(header, [[name, f"{boxes:,}", *seconds, f"{quality:.3f}"]])


if __name__ == "__main__":
    main()
