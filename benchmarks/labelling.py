"""Label quality and time beside the peers, in one run on the same cores and boxes.

DATA is the folder of public datasets that docs/development.md describes.
"""

import json
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

import click
import cv2
import numpy as np

from benchmarks import peers
from benchmarks.measure import measure, print_markdown
from benchmarks.review_effort import read_truth
from rsar_builder.commands.options import existing_folder, existing_path
from rsar_builder.evaluation import evaluate
from rsar_builder.geometry.boxes import corners
from rsar_builder.geometry.overlap import paired_iou
from rsar_builder.workspace import Workspace
from rsar_builder.workspace.inventory import read_images, read_labels

INPUTS = ("ssdd/envelopes.json", "ssdd/drawn.json", "hrsid/envelopes.json", "hrsc/envelopes.json")
LISTS = ("train", "test", "test_inshore")
EFFORTS = (0.1, 0.3, 1, 2)


class Runs:
    """Runs `rsar run` once for each input and setting, and keeps the workspaces."""

    def __init__(self, data, scratch):
        self.data, self.scratch, self.done = data, scratch, {}

    def truth(self, name):
        return self.data / "truth" / Path(name).parent

    def run(self, name, seed=0, effort=1, python=None):
        key = name, seed, effort, python
        if key not in self.done:
            root, labels = self.scratch / str(len(self.done)), self.data / name
            root.mkdir()
            engine = "detector" if python else "chip"
            (root / "rsar.toml").write_text(
                f'[labelling]\nseed = {seed}\neffort = {effort}\nengine = "{engine}"\n'
            )
            command = "-m", "rsar_builder", "run", labels, "--images", labels.with_name("images"), "-w", root
            self.done[key] = root, measure(python or sys.executable, *command)
        return self.done[key]

    def score(self, name, root, only=None):
        return evaluate(root / "releases" / "0.1.0", self.truth(name), only=only)


def calibration(root, truth):
    """Expected and real mean IoU (5, 2) in each fifth of the boxes, from the least certain up."""
    with Workspace(root) as workspace:
        labels = read_labels(workspace)
        real = paired_iou(labels.boxes, read_truth(workspace, truth)[labels.id])
    fifths = np.array_split(labels.expected_iou.argsort(), 5)
    return np.array([(labels.expected_iou[rows].mean(), real[rows].mean()) for rows in fifths])


def quality(runs, seeds):
    rows, by_list, fifths = [], [], []
    for name in INPUTS:
        roots, costs = zip(*(runs.run(name, seed) for seed in range(seeds)), strict=True)
        scores = [runs.score(name, root) for root in roots]
        ious = [each.mean_iou for each in scores]
        counts = f"{scores[0].coverage:.1%}", max(each.extra_boxes for each in scores)
        cost = (
            f"{np.mean([each.seconds for each in costs]):.0f}",
            f"{max(each.peak_megabytes for each in costs):.0f}",
        )
        spread = f"{min(ious):.3f} to {max(ious):.3f}"
        rows.append(
            [name, f"{scores[0].unchanged.mean_iou:.3f}", f"{np.mean(ious):.4f}", spread, *counts, *cost]
        )
        means = np.mean([calibration(root, runs.truth(name)) for root in roots], 0)
        fifths.append([name, *(f"{expected:.2f} / {real:.2f}" for expected, real in means)])
        if name.startswith("ssdd"):
            lists = [runs.data / "truth" / f"ssdd-{each}.list" for each in LISTS]
            by_list.append(
                [
                    name,
                    *(
                        f"{np.mean([runs.score(name, r, only).mean_iou for r in roots]):.3f}"
                        for only in lists
                    ),
                ]
            )
    print_markdown(
        ["input", "unchanged", "mean IoU", "over seeds", "coverage", "extra boxes", "seconds", "peak MB"],
        rows,
    )
    print()
    print_markdown(["input", *LISTS], by_list)
    print()
    print_markdown(["expected / real IoU", "least certain fifth", "2", "3", "4", "most certain"], fifths)


def run_peer(peer, images, folder):
    """Writes each setting's labels, and returns the seconds an image for the first setting alone."""
    seconds = 0.0
    for stem, path, horizontal in images:
        start = time.perf_counter()
        for number, (setting, boxes) in enumerate(
            peer(cv2.imread(str(path), cv2.IMREAD_GRAYSCALE), horizontal)
        ):
            seconds += (time.perf_counter() - start) * (number == 0)
            (folder / setting).mkdir(parents=True, exist_ok=True)
            np.savetxt(
                folder / setting / f"{stem}.txt", corners(boxes).reshape(-1, 8), "%.2f " * 8 + "ship 0"
            )
    return seconds / len(images)


def comparison(runs, every, detector):
    """Returns the seconds that SAM needs for all of SSDD."""
    table, seconds = defaultdict(list), defaultdict(list)
    methods = {"Otsu, smallest rectangle": peers.otsu, "SAM 2.1 tiny, box prompts": peers.Sam()}
    for name in INPUTS[:2]:
        root, _ = runs.run(name)
        wanted = (runs.data / "truth" / "ssdd-test.list").read_text().split()[::every]
        with Workspace(root) as workspace:
            labels, images = read_labels(workspace), read_images(workspace)
        listed = [
            (images[key].stem, images[key].file.path, labels.horizontal[rows])
            for key, rows in labels.by_image()
        ]
        subset, only = [each for each in listed if each[0] in wanted], root / "subset.list"
        only.write_text("\n".join(stem for stem, _, _ in subset))
        ours = runs.score(name, root, only)
        table["box left unchanged"].append(f"{ours.unchanged.mean_iou:.3f}")
        for method, peer in methods.items():
            total = len(json.loads((runs.data / name).read_text())["images"])
            seconds[method].append(run_peer(peer, subset, root / method) * total)
            tried = {
                each.name: evaluate(each, runs.truth(name), only=only).mean_iou
                for each in (root / method).iterdir()
            }
            best = max(tried, key=tried.get)
            table[method].append(f"{tried[best]:.3f} ({best})")
        for method, python in [("detector engine", detector)] * bool(detector) + [("chip engine", None)]:
            trained, cost = runs.run(name, python=python)
            table[method].append(f"{runs.score(name, trained, only).mean_iou:.3f}")
            seconds[method].append(cost.seconds)
    print(f"{len(subset)} images, {ours.boxes} boxes\n")
    rows = [[method, *row, f"{np.mean(seconds[method] or 0):,.0f}"] for method, row in table.items()]
    print_markdown(["method", *INPUTS[:2], "seconds for all of SSDD"], rows)
    return np.mean(seconds["SAM 2.1 tiny, box prompts"])


def curve(runs, sam_seconds):
    rows = []
    for effort in EFFORTS:
        roots, costs = zip(*(runs.run(name, effort=effort) for name in INPUTS[:2]), strict=True)
        seconds = np.mean([cost.seconds for cost in costs])
        ious = [f"{runs.score(name, root).mean_iou:.3f}" for name, root in zip(INPUTS, roots, strict=False)]
        rows.append([effort, *ious, f"{seconds:.0f}", f"{sam_seconds / seconds:.0f}"])
    print_markdown(["effort", *INPUTS[:2], "seconds", "times as fast as SAM"], rows)


@click.command(help=__doc__, context_settings={"show_default": True})
@click.argument("data", type=existing_folder)
@click.option("--seeds", default=3)
@click.option("--every", default=6, help="The peers label every Nth image of SSDD's test list.")
@click.option("--detector", type=existing_path, help="The mmrotate environment's Python. Adds about an hour.")
@click.option("--keep", type=Path, help="A new folder in which to leave the workspaces.")
def main(data, seeds, every, detector, keep):
    with tempfile.TemporaryDirectory() as scratch:
        runs = Runs(data.resolve(), keep or Path(scratch))
        runs.scratch.mkdir(exist_ok=True)
        quality(runs, seeds)
        print()
        sam_seconds = comparison(runs, every, detector)
        print()
        curve(runs, sam_seconds)


if __name__ == "__main__":
    main()
