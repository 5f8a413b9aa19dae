"""The angle coders on the chip engine's first pass, trained from nothing on envelopes.

The first pass is the only part that uses a coder. The shipped starting model is left out, since it was
trained with one of them.
"""

import tempfile
from dataclasses import dataclass, replace
from pathlib import Path

import click
import numpy as np
import torch
from matplotlib.figure import Figure

from benchmarks.measure import print_markdown
from rsar_builder.commands.options import device_option, existing_folder, existing_path
from rsar_builder.formats.dota.read import read_dota
from rsar_builder.geometry.boxes import Floats, corners
from rsar_builder.ingest import ingest_path
from rsar_builder.labelling.chip.chips import cut_chips
from rsar_builder.labelling.chip.training import Recipe, learn
from rsar_builder.labelling.engine import Samples
from rsar_builder.labelling.fit import Measurement
from rsar_builder.labelling.inputs import read_inputs
from rsar_builder.labelling.pose import to_boxes
from rsar_builder.labelling.team import choose_device
from rsar_builder.metrics import Boxes, Overlaps, Quality
from rsar_builder.progress import log
from rsar_builder.workspace import Workspace

NAMES = {"acm": "ACM", "psc": "PSC", "ucr2": "UCR 2D", "ucr3": "UCR 3D", "hard": "hard constraint"}
SWEEP = (0.0, 0.1, 0.2, 0.4)


@dataclass(frozen=True)
class Trial:
    quality: Quality
    points: Floats
    """(N, 2): each box's prediction in the plane of the circle."""


def read_set(labels: Path, images: Path, truth: Path) -> tuple[Samples, Boxes]:
    with tempfile.TemporaryDirectory() as folder, Workspace.create(folder) as workspace:
        ingest_path(workspace, labels, images)
        samples = read_inputs(workspace).samples()
    # The paths lead out of the workspace, which is gone.
    files = [replace(file, path=file.path.resolve(), patches=None) for file in samples.files]
    samples = replace(samples, files=files)
    true = [read_dota(truth / f"{file.path.stem}.txt").corners for file in samples.files]
    return samples, Boxes.of(np.repeat(np.arange(len(true)), list(map(len, true))), np.concatenate(true), "")


def try_recipe(recipe: Recipe, samples: Samples, chips: torch.Tensor, truth: Boxes) -> Trial:
    engine = learn(samples, recipe, chips.device)
    boxes = to_boxes(engine.crops(chips, Measurement.of(samples).to(chips.device)), samples.horizontal)
    quality = Overlaps(truth, Boxes.of(samples.image, corners(boxes), "")).pair_up().quality()
    log(f"{recipe.coder}, m_invalid {recipe.m_invalid}, seed {recipe.seed}: {quality.mean_iou:.4f}")
    upright = torch.tensor([0.0, 1, 1], device=chips.device)[:, None, None]  # no turn, flip or zoom
    with torch.no_grad():
        m = [
            engine.heading.look(part, *upright.expand(-1, len(part), 1)).m
            for part in chips.split(engine.batch)
        ]
    return Trial(quality, engine.heading.coder.plane(torch.cat(m)[:, 0]).cpu().numpy())


def print_trials(title: str, rows: dict[str, list[Trial]]) -> None:
    def spread(values: list[float], decimals: int) -> str:
        return f"{np.mean(values):.{decimals}f} ± {np.std(values, ddof=len(values) > 1):.{decimals}f}"

    def cells(trials: list[Trial]) -> list[str]:
        radii = np.concatenate([np.linalg.norm(each.points, axis=1) for each in trials])
        return [
            spread([each.quality.mean_iou for each in trials], 3),
            spread([each.quality.iou_75 for each in trials], 3),
            spread([each.quality.median_angle_error for each in trials], 2),
            "{:.2f} ({:.2f} to {:.2f})".format(*np.percentile(radii, [50, 5, 95])),
        ]

    header = [title, "mean IoU", "IoU ≥ 0.75", "median angle error, °", "radius (5% to 95%)"]
    print_markdown(header, ([name, *cells(trials)] for name, trials in rows.items()))
    print()


def draw_circles(rows: dict[str, list[Trial]], path: Path) -> None:
    figure = Figure(figsize=(2.4 * len(rows), 3), layout="constrained")
    reach = 1.1 * max(1.0, *(np.percentile(np.abs(trials[0].points), 99.5) for trials in rows.values()))
    around = np.linspace(0, 2 * np.pi, 200)
    for axes, (name, trials) in zip(figure.subplots(1, len(rows), sharey=True), rows.items(), strict=True):
        axes.scatter(*trials[0].points.T, s=3, alpha=0.35, linewidths=0)
        axes.plot(np.cos(around), np.sin(around), color="black", linewidth=0.6)
        axes.set(title=name, xlim=(-reach, reach), ylim=(-reach, reach), aspect="equal", xlabel="cos 2θ")
    figure.axes[0].set_ylabel("sin 2θ")
    figure.savefig(path, dpi=100, bbox_inches="tight")


@click.command(help=__doc__)
@click.argument("labels", type=existing_path)
@click.option("--images", type=existing_folder, required=True)
@click.option("--truth", type=existing_folder, required=True)
@click.option("--seeds", default=3, show_default=True)
@click.option("--steps", default=400, show_default=True)
@click.option("--plot", type=click.Path(path_type=Path), help="Where to draw the first seed's predictions.")
@device_option
def main(
    labels: Path, images: Path, truth: Path, seeds: int, steps: int, plot: Path | None, device: str
) -> None:
    samples, true = read_set(labels, images, truth)
    chips = next(cut_chips(samples, len(samples))).to(choose_device(device))
    usual = Recipe(from_scratch=True, heading_steps=steps, along_steps=0)

    def try_seeds(**changes: object) -> list[Trial]:
        return [
            try_recipe(replace(usual, seed=seed, **changes), samples, chips, true) for seed in range(seeds)
        ]

    coders = {name: try_seeds(coder=coder) for coder, name in NAMES.items()}
    print_trials("coder", coders)
    if plot:
        draw_circles(coders, plot)
    sweep = {
        f"{limit:g}": coders[NAMES["ucr2"]]
        if limit == usual.m_invalid
        else try_seeds(coder="ucr2", m_invalid=limit)
        for limit in SWEEP
    }
    print_trials("m_invalid (UCR 2D)", sweep)


if __name__ == "__main__":
    main()
