"""Training the detector: one process or several under torchrun, with checkpoints that resume."""

import math
import time
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import torch
from torch import distributed
from torch.nn.parallel import DistributedDataParallel

from rsar_builder.config import Config
from rsar_builder.errors import ModelError
from rsar_builder.files import replacing
from rsar_builder.images.parallel import map_ahead
from rsar_builder.labelling.detector import network
from rsar_builder.labelling.detector.framing import Framing
from rsar_builder.labelling.detector.lessons import Lessons
from rsar_builder.labelling.detector.reading import DetectorEngine
from rsar_builder.labelling.detector.recipe import Recipe, recipe_for
from rsar_builder.labelling.engine import Samples
from rsar_builder.labelling.ucr import AngleCoder, named_coder
from rsar_builder.progress import log

_WEIGHT_DECAY = 0.05
_LONGEST_GRADIENT = 35.0
_CHECKPOINT_SECONDS = 60.0  # the most work that a kill loses; the paper's network writes 370 MB each time


def train(samples: Samples, config: Config, device: torch.device, checkpoints: Path) -> DetectorEngine:
    """H2RBox-v2 on the samples' horizontal boxes. `checkpoints` is a folder for these inputs alone."""
    return train_with(coder_for(config.labelling.coder, config), samples, config, device, checkpoints)


def coder_for(name: str, config: Config) -> AngleCoder:
    coder, weight = named_coder(name, config.labelling.m_invalid), config.detector.unit_circle_weight
    return replace(coder, unit_circle_weight=weight) if weight and coder.unit_circle_weight else coder


def train_with(
    coder: AngleCoder | None, samples: Samples, config: Config, device: torch.device, checkpoints: Path
) -> DetectorEngine:
    """With no coder this trains supervised FCOS, and every sample must have its rotated box."""
    recipe, seed = recipe_for(config.detector), config.labelling.seed
    classes = sorted(set(samples.classes))
    framing = (
        Framing.close_ups(recipe.pixels, samples.horizontal)
        if recipe.close_up
        else Framing(recipe.pixels, None)
    )
    lessons = Lessons(samples, classes, framing, recipe.symmetries, seed)
    with torch.random.fork_rng([device] if device.type == "cuda" else []):
        torch.manual_seed(seed)
        model = network.build(recipe.architecture, len(classes), recipe.pixels, coder, recipe.flip_weight)
        network.load_backbone(model, recipe.backbone)
        _optimise(network.place(model, device), lessons, recipe, seed, device, checkpoints / "detector.pt")
    return DetectorEngine(
        model.eval(),
        recipe.architecture,
        coder,
        classes,
        framing,
        recipe.symmetries,
        config.detector.confidence,
    )


def _optimise(
    model: Any, lessons: Lessons, recipe: Recipe, seed: int, device: torch.device, checkpoint: Path
) -> None:
    rank, processes = (
        (distributed.get_rank(), distributed.get_world_size()) if distributed.is_initialized() else (0, 1)
    )
    share = math.ceil(recipe.batch / processes)
    batch = share * processes
    steps = recipe.steps or math.ceil((recipe.epochs or 1) * lessons.per_epoch / batch)
    weights = [each for each in model.parameters() if each.requires_grad]
    optimiser = torch.optim.AdamW(weights, recipe.learning_rate, weight_decay=_WEIGHT_DECAY, fused=True)
    pace = partial(_one_cycle if recipe.one_cycle else _two_drops, steps=steps)
    first = _resume(model, optimiser, checkpoint, device) // batch
    if rank == 0 and first < steps:
        log(
            f"Training the detector on {device.type}"
            + (f", from step {first:,} of {steps:,}" if first else f": {steps:,} steps")
        )
    parallel = DistributedDataParallel(model) if processes > 1 else model
    numbers = (step * batch + rank * share + place for step in range(first, steps) for place in range(share))
    course = map_ahead(lessons.__getitem__, numbers, batch=share)
    model.train()
    started = saved = time.monotonic()
    for step in range(first, steps):
        torch.manual_seed(hash((seed, step, rank)))  # mmrotate draws the rotated view's angle
        shown = list(islice(course, share))
        inputs = network.to_inputs([lesson.pixels for lesson in shown], device)
        losses = parallel(inputs, [lessons.truth(lesson, device) for lesson in shown], mode="loss")
        optimiser.zero_grad()
        sum(losses.values()).backward()
        if not torch.nn.utils.clip_grad_norm_(weights, _LONGEST_GRADIENT).isfinite():
            raise ModelError(f"The detector diverged at step {step + 1:,}. Lower [detector] learning_rate.")
        optimiser.param_groups[0]["lr"] = recipe.learning_rate * pace(step)
        optimiser.step()
        if rank == 0 and (step + 1 == steps or time.monotonic() - saved >= _CHECKPOINT_SECONDS):
            with replacing(checkpoint) as draft:
                state = {
                    "lessons": (step + 1) * batch,
                    "model": model.state_dict(),
                    "optimiser": optimiser.state_dict(),
                }
                torch.save(state, draft)
            saved = time.monotonic()
            left = (saved - started) / (step + 1 - first) * (steps - step - 1)
            parts = ", ".join(
                f"{name.removeprefix('loss_')} {loss.item():.3f}" for name, loss in losses.items()
            )
            log(f"Step {step + 1:,} of {steps:,}, {left / 60:,.0f} min left. Losses: {parts}")


def _resume(model: Any, optimiser: torch.optim.Optimizer, checkpoint: Path, device: torch.device) -> int:
    """Loads the checkpoint, and returns how many lessons it had seen. Only the first process needs the file."""
    leads = not distributed.is_initialized() or distributed.get_rank() == 0
    states = [torch.load(checkpoint, "cpu", weights_only=True) if leads and checkpoint.exists() else None]
    if distributed.is_initialized():
        distributed.broadcast_object_list(states, device=device)
    if states[0] is None:
        return 0
    model.load_state_dict(states[0]["model"])
    optimiser.load_state_dict(states[0]["optimiser"])
    return int(states[0]["lessons"])


def _two_drops(step: int, steps: int) -> float:
    """mmrotate's schedule: 500 steps of warm-up from a third, and a tenth after epochs 8 and 11 of 12."""
    drops = (12 * step >= 8 * steps) + (12 * step >= 11 * steps)
    return min(1 / 3 + 2 / 3 * step / 500, 1.0) / 10.0**drops


def _one_cycle(step: int, steps: int) -> float:
    """Up over the first twentieth, then down a cosine."""
    return min(20 * (step + 1) / steps, (1 + math.cos(math.pi * step / steps)) / 2)
