"""Generates a set in SARDet-100K's layout, of 512 px JPEGs.

The simulator draws a bank of objects without speckle. Each image puts some on a ground of its own and
gets speckle of its own, so no two share pixels.
"""

import argparse
import json
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from pathlib import Path

import cv2
import numpy as np

from rsar_builder.geometry.boxes import corners
from rsar_builder.simulation import CLASSES
from rsar_builder.simulation.layout import Placed
from rsar_builder.simulation.paint import paint_object
from rsar_builder.simulation.sensor import Sensor
from rsar_builder.simulation.targets import KINDS

IMAGES, BOXES = 116_598, 245_653
RSAR_COUNTS = np.array([114_142, 7_823, 12_017, 11_365, 34_084, 4_103])
SPLITS = ["train"] * 8 + ["val", "test"]
SIDE, CELL, BANK = 512, 128, 4_000
CELLS = (SIDE // CELL) ** 2
WHITE = 128  # of an amplitude or of speckle, which leaves a byte room to saturate
# Gives about 60 kB in three channels. Public SAR sets take 44 to 91 kB for as many pixels, mostly in three.
QUALITY = 87
SPECKLE = (WHITE * (-np.log(1 - (np.arange(256) + 0.5) / 256)) ** 0.35).astype(np.uint8)


@cache
def bank(index):
    """An object's class, its amplitude in a cell, its true box and the box drawn tight around it."""
    rng = np.random.default_rng(index)
    label = rng.choice(len(CLASSES), p=RSAR_COUNTS / RSAR_COUNTS.sum())
    kind = KINDS[CLASSES[label]]
    length = np.clip(rng.lognormal(3.4, 0.5), max(kind.lengths[0], 10), min(kind.lengths[1], 80))
    heading = 0 if CLASSES[label] == "tank" else rng.uniform(0, 2 * np.pi)
    box = np.array([*rng.uniform(56, 72, 2), length, max(length / rng.uniform(*kind.aspects), 3), heading])
    power = np.zeros((CELL, CELL), np.float32)
    sensor = Sensor.draw(rng, length)
    outline = paint_object(rng, power, sensor, Placed(CLASSES[label], box))
    amplitude = np.sqrt(cv2.GaussianBlur(power / min(sensor.target, 1), (0, 0), sensor.blur[0]).clip(0))
    return label, cv2.convertScaleAbs(amplitude, alpha=WHITE), box, np.r_[outline.min(0), outline.max(0)]


def split_of(index):
    return SPLITS[index % len(SPLITS)]


def image_path(folder, index):
    return folder / "set" / "JPEGImages" / split_of(index) / f"{index:07}.jpg"


def write_image(folder, job):
    """Writes the JPEG and its truth. Returns a row (image, class, x0, y0, x1, y1) for each box."""
    index, count = job
    rng = np.random.default_rng((1, index))
    patches = rng.uniform(6, 30) * rng.lognormal(0, rng.uniform(0.1, 0.4), rng.integers(3, 12, 2))
    ground = cv2.resize(cv2.convertScaleAbs(patches), (SIDE, SIDE))
    rows, truth = [], []
    for cell in rng.permutation(CELLS)[:count]:
        label, amplitude, box, tight = bank(int(rng.integers(BANK)))
        x, y = cell % (SIDE // CELL) * CELL, cell // (SIDE // CELL) * CELL
        part = ground[y : y + CELL, x : x + CELL]
        np.maximum(part, amplitude, out=part)
        rows.append([index, label, *(tight + np.tile((x, y), 2))])
        points = " ".join(f"{value:.2f}" for value in (corners(box)[0] + (x, y)).flat)
        truth.append(f"{points} {CLASSES[label]} 0\n")
    side = int(rng.integers(32, 48)) * 8
    draws = rng.bit_generator.random_raw(side * side // 8).view(np.uint8).reshape(side, side)
    speckle = cv2.resize(cv2.LUT(draws, SPECKLE), (SIDE, SIDE))
    pixels = cv2.cvtColor(cv2.multiply(ground, speckle, scale=255 / WHITE**2), cv2.COLOR_GRAY2BGR)
    cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, QUALITY])[1].tofile(image_path(folder, index))
    (folder / "truth" / f"{index:07}.txt").write_text("".join(truth))
    return rows


def write_images(folder, indices):
    """Every image gets one box, and the rest fall unevenly."""
    rng = np.random.default_rng(indices.start)
    places = np.repeat(np.arange(len(indices)), CELLS - 1)
    keys = rng.exponential(size=len(places)) / rng.exponential(size=len(indices))[places]
    spare = round(len(indices) * BOXES / IMAGES) - len(indices)
    counts = 1 + np.bincount(places[np.argsort(keys)[:spare]], minlength=len(indices))
    with ProcessPoolExecutor(initializer=cv2.setNumThreads, initargs=(1,)) as pool:
        written = pool.map(
            partial(write_image, folder), zip(indices, counts.tolist(), strict=True), chunksize=200
        )
        return np.array([row for rows in written for row in rows]).reshape(-1, 6)


def write_annotations(folder, images, table):
    categories = [{"id": label + 1, "name": name} for label, name in enumerate(CLASSES)]
    coco = {split: {"images": [], "annotations": [], "categories": categories} for split in SPLITS}
    for index in range(images):
        entry = {"id": index, "file_name": f"{index:07}.jpg", "width": SIDE, "height": SIDE}
        coco[split_of(index)]["images"].append(entry)
    table[:, 4:] -= table[:, 2:4]
    for key, (index, label, *bbox) in enumerate(table.round(2).tolist(), 1):
        entry = {"id": key, "image_id": int(index), "category_id": int(label) + 1, "bbox": bbox, "iscrowd": 0}
        coco[split_of(int(index))]["annotations"].append(entry | {"area": round(bbox[2] * bbox[3], 2)})
    for split, content in coco.items():
        (folder / "set" / "Annotations" / f"{split}.json").write_text(json.dumps(content))


def generate(folder, images, more):
    """Leaves `folder/set` with `images` + `more` images. The first `images` are kept for the next call."""
    for name in ("truth", "set/Annotations", *(f"set/JPEGImages/{split}" for split in SPLITS)):
        (folder / name).mkdir(parents=True, exist_ok=True)
    kept = folder / f"boxes-{images}.npy"
    if not kept.exists():
        np.save(kept, write_images(folder, range(images)))
    index = images
    while image_path(folder, index).exists():
        image_path(folder, index).unlink()
        (folder / "truth" / f"{index:07}.txt").unlink(missing_ok=True)
        index += 1
    added = write_images(folder, range(images, images + more))
    write_annotations(folder, images + more, np.concatenate([np.load(kept), added]))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--images", type=int, default=IMAGES)
    parser.add_argument("--more", type=int, default=0, help="images to add to those")
    generate(**vars(parser.parse_args()))
