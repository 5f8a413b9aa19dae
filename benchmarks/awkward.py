"""Label quality where data is awkward: six classes, mixed styles, rare classes, and five boxes in all.

The classes are simulated. The five-box sources are drawn at random from the public datasets in DATA.
"""

import json
import tempfile
from pathlib import Path

import click
import numpy as np

from benchmarks.labelling import INPUTS, calibration
from benchmarks.measure import print_markdown
from rsar_builder import pipeline
from rsar_builder.commands.options import existing_folder
from rsar_builder.evaluation import evaluate
from rsar_builder.ingest import add_source
from rsar_builder.simulation import CLASSES, write_source
from rsar_builder.workspace import Workspace

MIXES = {
    "even shares": dict.fromkeys(CLASSES, 1),
    "all but ships 1% each": dict.fromkeys(CLASSES, 1) | {"ship": 95},
    "ships 1%": dict.fromkeys(CLASSES, 19.8) | {"ship": 1},
}


def simulated(folder, scenes, shares):
    """Each class's scores in each of two sources, one of either style, that share a workspace."""
    with Workspace.create(folder / "workspace") as workspace:
        for seed, style in enumerate(("envelope", "tight"), 11):
            source = write_source(
                folder / style, folder / "truth", scenes, style=style, seed=seed, shares=shares
            )
            add_source(workspace, source.labels, source.images, style)
        styles = pipeline.run(workspace).label.styles
    for style in ("envelope", "tight"):
        scores = {
            each.group: each for each in evaluate(workspace.root, folder / "truth", source=style).by_class
        }
        found = {each.style for each in styles if each.source == style} - {"round"}
        cells = [scores.get(name) for name in CLASSES]
        yield [
            style,
            *found,
            *(f"{c.labels.mean_iou:.3f} ({c.unchanged.mean_iou:.3f})" if c else "" for c in cells),
        ]
    gap = np.abs(np.diff(calibration(workspace.root, folder / "truth"))).max()
    click.echo(f"largest gap between expected and real IoU in a fifth: {gap:.3f}", err=True)


def five_boxes(folder, labels, truth, seed):
    coco, random = json.loads(labels.read_text()), np.random.default_rng(seed)
    counts = np.bincount([each["image_id"] for each in coco["annotations"]])
    kept, total = [], 0
    for image in random.permutation(coco["images"]):
        if total + counts[image["id"]] <= 5:
            kept.append(image)
            total += counts[image["id"]]
    ids = {image["id"] for image in kept}
    coco |= {"images": kept, "annotations": [each for each in coco["annotations"] if each["image_id"] in ids]}
    with Workspace.create(folder) as workspace:
        (folder / "five.json").write_text(json.dumps(coco))
        pipeline.run(workspace, folder / "five.json", labels.with_name("images"))
    scored = evaluate(folder, truth)
    return scored.unchanged.mean_iou, scored.mean_iou


@click.command(help=__doc__, context_settings={"show_default": True})
@click.argument("data", type=existing_folder)
@click.option("--scenes", default=400, help="In each simulated source.")
@click.option("--draws", default=8, help="Five-box sources from each input.")
def main(data, scenes, draws):
    with tempfile.TemporaryDirectory() as scratch:
        folders = (Path(scratch, str(number)) for number in range(10**6))
        rows = []
        for name in INPUTS if draws else ():
            truth = data / "truth" / Path(name).parent
            before, after = np.transpose(
                [five_boxes(next(folders), data / name, truth, seed) for seed in range(draws)]
            )
            rows.append(
                [name, f"{before.mean():.3f}", f"{after.mean():.3f}", f"{(after > before).sum()} of {draws}"]
            )
        print_markdown(["five boxes from", "unchanged", "mean IoU", "better than unchanged"], rows)
        print()
        rows = [
            [mix, *row]
            for mix, shares in MIXES.items()
            if scenes
            for row in simulated(next(folders), scenes, shares)
        ]
        print_markdown(["classes", "source", "found", *CLASSES], rows)


if __name__ == "__main__":
    main()
