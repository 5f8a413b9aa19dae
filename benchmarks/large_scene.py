"""One large 16-bit GeoTIFF of simulated ships, from ingest to release: each stage's time and peak memory."""

import argparse
import json
import sys
import tempfile
from pathlib import Path

from benchmarks.measure import measure, measure_rsar, print_markdown

STRIP, PATCH = 500, 250
SHIP_PATCHES = 0.06  # of all patches; the others are open sea


def write_scene(folder: Path, width: int, height: int) -> None:
    """Writes `scene.tif`, a strip at a time, and its ships as `boxes.csv`."""
    import cv2
    import numpy as np
    import rasterio

    from rsar_builder.simulation import simulate_scene

    rng = np.random.default_rng(0)
    bank = [simulate_scene(seed, PATCH, {"ship": 1}, (24, 90), inshore=0) for seed in range(100)]
    rayleigh = np.sqrt(-np.log1p(-(np.arange(2**16) + 0.5) / 2**16))
    sea = (600 * rayleigh).astype(np.uint16)
    place = {"crs": "EPSG:32631", "transform": rasterio.Affine(10, 0, 400_000, 0, -10, 5_800_000)}
    rows = ["image,class,xmin,ymin,xmax,ymax"]
    with rasterio.open(
        folder / "scene.tif", "w", "GTiff", width, height, 1, dtype="uint16", **place
    ) as scene:
        for top in range(0, height, STRIP):
            strip = sea[rng.integers(2**16, size=(min(STRIP, height - top), width), dtype=np.uint16)]
            for y, x in np.argwhere(rng.random(np.array(strip.shape) // PATCH) < SHIP_PATCHES) * PATCH:
                ships = bank[rng.integers(len(bank))]
                gain = 500 / max(np.median(ships.pixels), 5)
                strip[y : y + PATCH, x : x + PATCH] = cv2.multiply(ships.pixels, gain, dtype=cv2.CV_16U)
                boxes = ships.envelopes[~ships.cut] + np.tile((x, top + y), 2)
                rows += ["scene.tif,ship,{:.2f},{:.2f},{:.2f},{:.2f}".format(*box) for box in boxes]
            scene.write(strip, 1, window=((top, top + len(strip)), (0, width)))
    (folder / "boxes.csv").write_text("\n".join(rows))


def main(width: int, height: int) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        source, here = Path(scratch, "scene"), ("-w", Path(scratch, "workspace"))
        source.mkdir()
        # In a process of its own, since a child's peak memory starts from its parent's.
        measure(sys.executable, "-m", __spec__.name, "--width", width, "--height", height, "--write", source)
        costs = {"ingest": measure_rsar("ingest", source, *here, "--json")}
        costs |= {
            stage: measure_rsar(stage, *here, "--json") for stage in ("clean", "train", "label", "release")
        }
    (ingested,) = json.loads(costs["ingest"].stdout)["sources"]
    tiles = sum(split["images"] for split in json.loads(costs["release"].stdout)["splits"].values())
    print(f"{width:,} × {height:,} pixels, {ingested['boxes']:,} ships, {tiles:,} tiles\n")
    print_markdown(
        ["command", "seconds", "CPU seconds", "peak MB"],
        (
            [
                f"`rsar {stage}`",
                f"{cost.seconds:.1f}",
                f"{cost.cpu_seconds:.1f}",
                f"{cost.peak_megabytes:,.0f}",
            ]
            for stage, cost in costs.items()
        ),
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--width", type=int, default=25_000)
    parser.add_argument("--height", type=int, default=16_000)
    parser.add_argument("--write", type=Path, metavar="DIR", help="only write the source, into this folder")
    options = parser.parse_args()
    if options.write:
        write_scene(options.write, options.width, options.height)
    else:
        main(options.width, options.height)
