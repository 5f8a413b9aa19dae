"""Cleans generated tiles, with copies and overlaps among them, at a tenth of a size and at the size."""

import argparse
import json
import tempfile
import timeit
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cv2
import numpy as np

from benchmarks.measure import measure_rsar, print_markdown
from rsar_builder.duplicates import fingerprint
from rsar_builder.images.parallel import map_ahead

# The quantiles of four-look speckle, so that random bytes can stand in for a slow gamma generator.
SPECKLE = np.quantile(
    40 * np.sqrt(np.random.default_rng(0).gamma(4, 1 / 4, 10**5)), np.linspace(0.002, 0.998, 256)
)
SPECKLE = SPECKLE.astype(np.uint8)


def tile(number, side):
    """Of every hundred tiles, the second is a flipped copy of the first, and ten overlap the one before."""
    place = number % 100
    follows = place == 1 or place % 10 == 5
    random = np.random.default_rng(number - follows)
    sea = cv2.LUT(np.frombuffer(random.bytes(2 * side * side), np.uint8).reshape(side, 2 * side), SPECKLE)
    x, y = random.integers(0, side - 30, 2).tolist()
    ships = [(x, y), (side + y // 2, x)]
    for left, top in ships:
        sea[top : top + 8, left : left + 24] = 230
    if place == 1:
        return sea[::-1, :side], [x, side - y - 8, 24, 8]
    if follows:
        shift = 3 * side // 4
        return sea[:, shift : shift + side], [ships[1][0] - shift, x, 24, 8]
    return sea[:, :side], [x, y, 24, 8]


def write_source(folder, numbers, side):
    """The tiles that overlap another are in test, and the rest in train."""
    (folder / "images").mkdir(parents=True)

    def write(number):
        pixels, box = tile(number, side)
        cv2.imwrite(str(folder / "images" / f"{number}.jpg"), pixels, [cv2.IMWRITE_JPEG_QUALITY, 85])
        return {"id": number, "image_id": number, "category_id": 1, "bbox": box}

    with ThreadPoolExecutor(2) as pool:
        boxes = list(pool.map(write, numbers))
    for split in ("train", "test"):
        chosen = [box for box in boxes if (box["id"] % 10 == 5) == (split == "test")]
        images = [{"id": box["id"], "file_name": f"{box['id']}.jpg"} for box in chosen]
        coco = {"images": images, "annotations": chosen, "categories": [{"id": 1, "name": "ship"}]}
        (folder / f"{split}.json").write_text(json.dumps(coco))


def clean(name, root):
    cost = measure_rsar("clean", "-w", root, "--json")
    result = json.loads(cost.stdout)
    kinds = [finding["kind"] for finding in result["findings"]]
    found = (
        f"{kinds.count(kind):,} of {result['images'] // each:,}"
        for kind, each in (("copy", 100), ("overlap", 10))
    )
    figures = f"{cost.seconds:.1f}", f"{cost.cpu_seconds:.1f}", f"{cost.peak_megabytes:.0f}"
    return name, f"{result['images']:,}", *found, *figures


def rows(images, side, scratch):
    for count in (images // 1000 * 100, images // 100 * 100):
        write_source(scratch / f"tiles{count}", range(count), side)
        root = scratch / f"workspace{count}"
        measure_rsar("ingest", scratch / f"tiles{count}", "-w", root)
        yield clean("first run", root)
    yield clean("again", root)
    write_source(scratch / "more", range(count, count + max(count // 10_000, 1) * 100), side)
    measure_rsar("ingest", scratch / "more", "-w", root)
    yield clean("1% more", root)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--images", type=int, default=100_000, help="at least 1,000")
    parser.add_argument("--side", type=int, default=256, help="a tile has 64 landmarks up to 800 px")
    arguments = parser.parse_args()
    cv2.setNumThreads(1)
    pixels = np.ascontiguousarray(tile(0, 512)[0])
    encoded = cv2.imencode(".jpg", pixels)[1]
    steps = lambda: cv2.imdecode(encoded, cv2.IMREAD_GRAYSCALE), lambda: fingerprint(pixels)
    # On the worker threads, where ingest runs them.
    decoding, printing = map_ahead(lambda step: min(timeit.repeat(step, number=1, repeat=300)), steps)
    print(f"A 512 px JPEG: {1000 * decoding:.2f} ms to decode, {1000 * printing:.2f} ms to fingerprint\n")
    with tempfile.TemporaryDirectory() as scratch:
        table = list(rows(arguments.images, arguments.side, Path(scratch)))
    print_markdown(["`rsar clean`", "images", "copies", "leaks", "seconds", "CPU seconds", "peak MB"], table)


if __name__ == "__main__":
    main()
