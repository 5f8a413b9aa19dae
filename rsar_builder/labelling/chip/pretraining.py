"""Makes the shipped starting model from simulated scenes. Run this module with `python -m`."""

import math
import os
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import click
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from rsar_builder.geometry.boxes import Flags, Floats
from rsar_builder.images.scene import DecodedScene, Pixels
from rsar_builder.labelling.chip import augment
from rsar_builder.labelling.chip.chips import cut_scene
from rsar_builder.labelling.chip.engine import START_MODEL, ChipEngine
from rsar_builder.labelling.chip.losses import pose_loss
from rsar_builder.labelling.chip.optimise import optimise, seeded
from rsar_builder.labelling.model_file import SavedModel
from rsar_builder.labelling.pose import to_poses, turn
from rsar_builder.labelling.symmetry import wrap
from rsar_builder.labelling.team import choose_device
from rsar_builder.progress import track
from rsar_builder.simulation import simulate_scene

_SCENE_SEED = 777  # one that no test, demo or benchmark draws its scenes from
_SHARES = {"ship": 6, "aircraft": 1.5, "car": 1, "tank": 0.7, "bridge": 1, "harbor": 0.7}
_INVERTED = 0.1  # share of chips made dark on bright, as objects can be outside SAR
# Wider than in training on a workspace, so that the model measures an object whatever box it is shown.
_ZOOM, _LIGHTING, _JITTER = 0.2, augment.Lighting(gamma=0.5), (0.03, 0.08, 0.12, 0.25, 0.1)
_RATE = 4e-3


def _simulate(number: int) -> tuple[Pixels, Floats, Floats, Flags]:
    """One scene's chips, horizontal boxes in both styles, true boxes, and which objects are round."""
    large = number % 8 == 0
    scene = simulate_scene((_SCENE_SEED, number), 384 if large else 256, _SHARES, (60 if large else 5, 250))
    horizontal = scene.envelopes if number % 3 else scene.tight
    return (
        np.stack(cut_scene(DecodedScene(scene.pixels), horizontal)),
        horizontal,
        scene.boxes,
        scene.classes == "tank",
    )


def pretrain(scenes: int, steps: int, batch: int, device: torch.device) -> ChipEngine:
    with ProcessPoolExecutor(os.cpu_count(), get_context("spawn")) as pool:
        parts = list(track(pool.map(_simulate, range(scenes), chunksize=100), "Simulating", scenes))
    pixels, horizontal, boxes, tanks = map(np.concatenate, zip(*parts, strict=True))
    chips, truth = torch.from_numpy(pixels).to(device), to_poses(boxes, horizontal).to(device)[:, None]
    is_round = torch.from_numpy(tanks).float().to(device)[:, None]

    def shown(rows: Tensor) -> Tensor:
        some = chips[rows]
        return torch.where(augment.uniform(rows, 1, 1).abs() < _INVERTED, 255 - some, some)

    def heading_loss(rows: Tensor) -> Tensor:
        turns = augment.uniform(rows, 1) * math.pi, augment.signs(rows, 1)
        seen = engine.heading.look(shown(rows), *turns, augment.factors(rows, 1, _ZOOM), _LIGHTING)
        sizes = (seen.poses[..., 2:4] - truth[rows][..., 2:4]).abs().sum(-1)
        loss = torch.lerp(pose_loss(seen.poses, truth[rows]), sizes, is_round[rows])
        roundness = functional.binary_cross_entropy_with_logits(seen.roundness, is_round[rows])
        return (loss + 0.1 * engine.heading.coder.unit_circle_loss(seen.m)).mean() + 0.3 * roundness

    def along_loss(rows: Tensor) -> Tensor:
        target = truth[rows]
        crops = augment.jitter(target[:, 0], 1, _JITTER, augment.factors(rows, 1, 0.6)[..., None])
        poses, log_spread = engine.along.look(shown(rows), crops, augment.signs(rows, 1, 2), None, _LIGHTING)
        off_centre = (
            (turn(poses[..., :2] - target[..., :2], -target[..., 4]) / target[..., 2:4].exp()).abs().sum(-1)
        )
        errors = torch.cat([poses[..., 2:4] - target[..., 2:4], wrap(poses[..., 4:] - target[..., 4:])], -1)
        # Laplace's likelihood; a normal deviation is 1.25 mean absolute errors.
        surprise = (1.25 * errors.detach().abs() / log_spread.exp() + log_spread).sum(-1)
        return ((pose_loss(poses, target) + off_centre + 0.05 * surprise) * (1 - is_round[rows])).mean()

    with seeded(0, device):
        engine = ChipEngine("ucr2", device)
        for network, loss, title in (
            (engine.heading, heading_loss, "Headings"),
            (engine.along, along_loss, "Outlines"),
        ):
            with network.batch_normalised():
                optimise(network, loss, torch.randint(len(chips), (steps, batch)).to(device), _RATE, title)
    return engine


@click.command(help=__doc__, context_settings={"show_default": True})
@click.option("--scenes", default=12_000)
@click.option("--steps", default=12_000)
@click.option("--batch", default=96)
@click.option("--device", default="auto")
@click.option("--out", type=Path, default=Path(__file__).with_name(START_MODEL), show_default=False)
def main(scenes: int, steps: int, batch: int, device: str, out: Path) -> None:
    tensors, settings = pretrain(scenes, steps, batch, choose_device(device)).state()
    halved = {name: tensor.half() if tensor.dim() > 1 else tensor for name, tensor in tensors.items()}
    description = {"simulated_scenes": scenes, "steps": steps, "batch": batch}
    out.write_bytes(SavedModel("chip", halved, settings, description).to_bytes())


if __name__ == "__main__":
    main()
