"""Both engines, trained on a set's train list and scored on its test list.

Run it with the Python of the environment that `rsar detector install` builds.
"""

import json
import tempfile
from pathlib import Path

import click

from benchmarks.measure import measure_rsar, print_markdown
from rsar_builder.commands.options import device_option, existing_folder, existing_path
from rsar_builder.evaluation import evaluate


def write_part(labels: Path, listed: Path, path: Path) -> Path:
    """A COCO file of the listed images alone."""
    coco, stems = json.loads(labels.read_text("utf-8")), set(listed.read_text("utf-8").split())
    coco["images"] = [image for image in coco["images"] if Path(image["file_name"]).stem in stems]
    kept = {image["id"] for image in coco["images"]}
    coco["annotations"] = [each for each in coco["annotations"] if each["image_id"] in kept]
    path.write_text(json.dumps(coco), "utf-8")
    return path


@click.command(help=__doc__)
@click.argument("labels", type=existing_path)
@click.option("--images", type=existing_folder, required=True)
@click.option("--truth", type=existing_folder, required=True)
@click.option("--train", type=existing_path, required=True, help="A file of image stems.")
@click.option("--test", type=existing_path, required=True, help="A file of image stems.")
@click.option("--engine", "engines", multiple=True, default=("detector", "chip"), show_default=True)
@click.option("--steps", type=int, help="Of the detector.  [default: the small preset's]")
@click.option(
    "--keep", type=click.Path(path_type=Path), help="A new folder in which to leave the workspaces."
)
@device_option
def main(
    labels: Path,
    images: Path,
    truth: Path,
    train: Path,
    test: Path,
    engines: list[str],
    steps: int | None,
    keep: Path | None,
    device: str,
) -> None:
    rows = []
    with tempfile.TemporaryDirectory() as scratch:
        for engine in engines:
            folder = (keep or Path(scratch)) / engine
            for name, listed in (("train", train), ("test", test)):
                (folder / name).mkdir(parents=True, exist_ok=True)
                (folder / name / "rsar.toml").write_text(f"detector.steps = {steps}\n" if steps else "")
                measure_rsar(
                    "ingest",
                    write_part(labels, listed, folder / f"{name}.json"),
                    "--images",
                    images,
                    "-w",
                    folder / name,
                )
            training = measure_rsar(
                "train", "-w", folder / "train", "--engine", engine, "--device", device, "--json"
            )
            model = json.loads(training.stdout)["model"]
            labelling = measure_rsar("label", "-w", folder / "test", "--model", model, "--device", device)
            scored = evaluate(folder / "test", truth, only=test)
            peak = max(training.peak_megabytes, labelling.peak_megabytes)
            costs = [f"{training.cpu_seconds / 60:.1f}", f"{labelling.cpu_seconds:.0f}", f"{peak:,.0f}"]
            rows.append((f"{engine} engine", scored, costs))
    print(f"{scored.boxes} test boxes, coverage {scored.coverage:.0%}, {scored.extra_boxes} extra\n")
    print_markdown(
        [
            "",
            "mean IoU",
            "IoU ≥ 0.5",
            "IoU ≥ 0.75",
            "median angle error",
            "training, core-minutes",
            "labelling, core-seconds",
            "peak MB",
        ],
        (
            [
                name,
                *(f"{each:.3f}" for each in (q.mean_iou, q.iou_50, q.iou_75)),
                f"{q.median_angle_error:.1f}°",
                *costs,
            ]
            for name, q, costs in [("box left unchanged", scored.unchanged, [""] * 3), *rows]
        ),
    )


if __name__ == "__main__":
    main()
