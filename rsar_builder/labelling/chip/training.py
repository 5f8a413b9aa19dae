"""Fitting the starting model to a workspace's own boxes."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor

from rsar_builder.geometry.boxes import Floats
from rsar_builder.labelling.chip.chips import cut_chips
from rsar_builder.labelling.chip.engine import ChipEngine, start_engine
from rsar_builder.labelling.chip.losses import Lesson, along_loss, heading_loss
from rsar_builder.labelling.chip.networks import Network
from rsar_builder.labelling.chip.optimise import optimise, seeded
from rsar_builder.labelling.engine import Samples
from rsar_builder.labelling.fit import Measurement
from rsar_builder.labelling.pose import to_poses
from rsar_builder.labelling.ucr import DEFAULT_CODERS

if TYPE_CHECKING:
    from rsar_builder.config import Config

_MOST_CHIPS = 12_000  # held at once, at 16 kB each; training draws about this many anyway
_FULL_BOXES = 100  # with fewer, training is cut short in proportion, or it would only memorise them
_CORRECTION_SHARE = 0.15  # of the draws go to people's boxes, however few they are
_HEADING_BATCH, _ALONG_BATCH = 32, 48
# The spread is learnt from the misses on the training boxes, and those shrink as the boxes are memorised.
# So it is widened by up to twice, and by half when each box has been drawn this often.
_DRAWS_TO_MEMORISE = 300
_RATE, _SCRATCH_RATE = 1.6e-3, 3e-3  # peaks; random weights under batch norm take more


@dataclass(frozen=True)
class Recipe:
    seed: int = 0
    coder: str = DEFAULT_CODERS["chip"]
    m_invalid: float = 0.2
    effort: float = 1.0
    """Multiplies the steps."""
    from_scratch: bool = False
    heading_steps: int = 200
    along_steps: int = 1000


def train(samples: Samples, config: Config, device: torch.device, checkpoints: Path) -> ChipEngine:
    """Takes under a minute at any size, so it keeps no checkpoints."""
    settings = config.labelling
    coder = settings.coder or Recipe.coder
    return learn(samples, Recipe(settings.seed, coder, settings.m_invalid, settings.effort), device)


def learn(samples: Samples, recipe: Recipe, device: torch.device) -> ChipEngine:
    with seeded(recipe.seed, device):
        engine = ChipEngine(recipe.coder, device, recipe.m_invalid)
        if not recipe.from_scratch:
            engine.start_from(start_engine(device))
        samples = samples[~samples.headless]
        if not len(samples):
            return engine
        samples, chances = _choose(samples)
        lesson = _lesson(samples, device)
        effort = recipe.effort * min(len(samples) / _FULL_BOXES, 1)

        def teach(
            network: Network, loss: Callable[[Tensor], Tensor], steps: int, batch: int, title: str
        ) -> None:
            batches = _draw(chances, round(steps * effort), batch).to(device)
            with network.batch_normalised() if recipe.from_scratch else nullcontext():
                optimise(network, loss, batches, _SCRATCH_RATE if recipe.from_scratch else _RATE, title)

        heading, along = engine.heading, engine.along
        teach(
            heading,
            lambda rows: heading_loss(heading, lesson[rows]),
            recipe.heading_steps,
            _HEADING_BATCH,
            "Learning headings",
        )
        crops = engine.crops(lesson.chips, lesson.measured)
        crops = torch.where(lesson.corrected[:, None] > 0, lesson.corrections, crops)
        teach(
            along,
            lambda rows: along_loss(along, lesson[rows], crops[rows]),
            recipe.along_steps,
            _ALONG_BATCH,
            "Learning outlines",
        )
        draws = recipe.along_steps * effort * _ALONG_BATCH / len(samples)
        along.widen_spread(1 + draws**4 / (draws**4 + _DRAWS_TO_MEMORISE**4))
    return engine


def _choose(samples: Samples) -> tuple[Samples, Tensor]:
    """The samples to hold, and the chance of drawing each for a batch."""
    if len(samples) > _MOST_CHIPS:
        rows = torch.multinomial(torch.from_numpy(_chances(samples)), _MOST_CHIPS).sort().values
        samples = samples[rows.numpy()]
    return samples, torch.from_numpy(_chances(samples))


def _chances(samples: Samples) -> Floats:
    """A class is drawn by the square root of its count, so that a rare one is learnt too."""
    _, kind, counts = np.unique(samples.classes.astype(str), return_inverse=True, return_counts=True)
    chances = counts[kind] ** -0.5
    corrected = np.isfinite(samples.corrections[:, 0])
    if corrected.any():
        wanted = _CORRECTION_SHARE * chances.sum() / chances[corrected].sum()
        chances[corrected] *= np.clip(wanted, 1, 5)
    return np.asarray(chances / chances.sum())


def _draw(chances: Tensor, steps: int, size: int) -> Tensor:
    """Batches (steps, size) in which each object comes up as nearly by its chance as can be."""
    count = steps * size
    marks = (torch.arange(count, dtype=torch.float64) + torch.rand(())) / max(count, 1)
    rows = torch.searchsorted(chances.cumsum(0), marks).clamp(max=len(chances) - 1)
    return rows[torch.randperm(count)].view(steps, size)


def _lesson(samples: Samples, device: torch.device) -> Lesson:
    corrections = to_poses(samples.corrections, samples.horizontal).to(device)
    corrected = corrections[:, 0].isfinite().float()
    chips = next(cut_chips(samples, len(samples))).to(device)
    return Lesson(chips, Measurement.of(samples).to(device), corrected, corrections.nan_to_num())
