"""Converting a COCO set with rotated boxes to DOTA's layout, beside Datumaro."""

import json
import os
import sys
import tempfile
from pathlib import Path

import click
import numpy as np

from benchmarks.measure import Cost, measure, print_markdown
from benchmarks.scale_set import SIDE, generate
from rsar_builder.simulation import CLASSES

RSAR = (sys.executable, "-m", "rsar_builder")


def write_coco(folder: Path, count: int) -> int:
    """Writes JPEGs of 512 px with each box's corners as its polygon. Gives the number of boxes."""
    drawn = folder.with_name("drawn")
    generate(drawn, count, 0)  # all distinct, since a release drops copies
    (folder / "images" / "train").mkdir(parents=True)
    (folder / "annotations").mkdir()
    images, annotations = [], []
    for key, path in enumerate(sorted(drawn.glob("set/*/*/*.jpg")), 1):
        path.rename(folder / "images" / "train" / path.name)
        images.append({"id": key, "file_name": path.name, "width": SIDE, "height": SIDE})
        for line in (drawn / "truth" / f"{path.stem}.txt").read_text().splitlines():
            *points, name, _ = line.split()
            outline = np.array(points, float).reshape(4, 2)
            annotations.append(
                {
                    "id": len(annotations) + 1,
                    "image_id": key,
                    "category_id": list(CLASSES).index(name) + 1,
                    "bbox": np.append(outline.min(0), np.ptp(outline, 0)).round(2).tolist(),
                    "segmentation": [outline.ravel().tolist()],
                    "area": 1,
                    "iscrowd": 0,
                }
            )
    categories = [{"id": key, "name": name} for key, name in enumerate(CLASSES, 1)]
    document = {
        "info": {},
        "licenses": [],
        "categories": categories,
        "images": images,
        "annotations": annotations,
    }
    (folder / "annotations" / "instances_train.json").write_text(json.dumps(document))
    return len(annotations)


def run(*command: object) -> Cost:
    os.sync()  # so that no command pays for the writes of the one before
    return measure(*command)


def count_output(folder: Path) -> tuple[int, int]:
    boxes = sum(len(path.read_text().splitlines()) for path in folder.glob("train/*/*.txt"))
    return sum(1 for _ in folder.glob("train/images/*.jpg")), boxes


@click.command(help=__doc__)
@click.option(
    "--datumaro", required=True, metavar="PYTHON", help="The Python of an environment with Datumaro."
)
@click.option("--images", default=20_000, show_default=True)
def main(datumaro: str, images: int) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        source, workspace, theirs = (Path(scratch, name) for name in ("source", "workspace", "datumaro"))
        boxes = write_coco(source, images)

        peer = run(datumaro, Path(__file__).with_name("datumaro_convert.py"), source, theirs)
        ingest = run(*RSAR, "ingest", source, "-w", workspace)
        clean = run(*RSAR, "clean", "-w", workspace)
        release = run(*RSAR, "release", "-w", workspace)
        for output in (theirs, workspace / "releases" / "0.1.0"):
            if count_output(output) != (images, boxes):
                sys.exit(f"{output} has {count_output(output)} images and boxes, not {images, boxes}")
        rows = {
            "Datumaro": peer,
            "`rsar ingest`, `clean` and `release`": Cost(
                ingest.seconds + clean.seconds + release.seconds,
                ingest.cpu_seconds + clean.cpu_seconds + release.cpu_seconds,
                max(ingest.peak_megabytes, clean.peak_megabytes, release.peak_megabytes),
                "",
            ),
            "`rsar release` alone": release,
            "`rsar release`, no change": run(*RSAR, "release", "-w", workspace),
            "`cp -r` of the result": run("cp", "-r", theirs, Path(scratch, "copy")),
        }
        print(f"{images:,} images, {boxes:,} boxes\n")
        print_markdown(
            ["command", "seconds", "CPU seconds", "peak MB", "Datumaro's time ÷ this"],
            (
                [
                    name,
                    f"{c.seconds:.1f}",
                    f"{c.cpu_seconds:.1f}",
                    f"{c.peak_megabytes:.0f}",
                    f"{peer.seconds / c.seconds:.2f}",
                ]
                for name, c in rows.items()
            ),
        )


if __name__ == "__main__":
    main()
