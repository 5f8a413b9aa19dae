"""Training the detector: one process or several under torchrun, with checkpoints that resume."""

import math
import time
import warnings
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

import torch
from torch.nn.parallel import DistributedDataParallel

from rsar_builder.config import Config
from rsar_builder.errors import ModelError
from rsar_builder.files import replacing
from rsar_builder.images.parallel import map_ahead
from rsar_builder.labelling.detector import network
from rsar_builder.labelling.detector.framing import Framing
from rsar_builder.labelling.detector.lessons import Lessons
from rsar_builder.labelling.detector.reading import DetectorEngine
from rsar_builder.labelling.detector.recipe import Design, Recipe, recipe_for
from rsar_builder.labelling.engine import Samples
from rsar_builder.labelling.team import Team, join_team
from rsar_builder.labelling.ucr import DEFAULT_CODERS, AngleCoder, named_coder
from rsar_builder.progress import log

_WEIGHT_DECAY = 0.05
_LONGEST_GRADIENT = 35.0
_CHECKPOINT_SECONDS = 60.0  # the most work that a kill loses; the paper's network writes 380 MB each time

# mmrotate's own use of torch, about which a user can do nothing.
warnings.filterwarnings("ignore", r"torch\.meshgrid: in an upcoming|index_reduce\(\) is in beta")


def train(samples: Samples, config: Config, device: torch.device, checkpoints: Path) -> DetectorEngine:
    """H2RBox-v2 on the samples' horizontal boxes. `checkpoints` is a folder for these inputs alone."""
    coder = coder_for(config.labelling.coder or DEFAULT_CODERS["detector"], config)
    return train_with(coder, samples, config, device, checkpoints)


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
    round_classes = sorted(set(classes) - set(samples.classes[~samples.headless]))
    design = Design(recipe.architecture, coder, classes, round_classes, framing, recipe.symmetries)
    with join_team(str(device)) as team, torch.random.fork_rng([device] if device.type == "cuda" else []):
        torch.manual_seed(seed)
        model = network.build(design)
        # Only the leader needs the weights: the others get its whole model before the first step.
        team.ask_leader(lambda: network.load_backbone(model, recipe.backbone))
        network.place(model, device)
        _optimise(model, Lessons(samples, design, seed), recipe, seed, team, checkpoints / "detector.pt")
    return DetectorEngine(model.eval(), design, config.detector.confidence)


def _optimise(model: Any, lessons: Lessons, recipe: Recipe, seed: int, team: Team, checkpoint: Path) -> None:
    share = math.ceil(recipe.batch / team.size)
    batch = share * team.size
    steps = recipe.steps or math.ceil((recipe.epochs or 1) * lessons.per_epoch / batch)
    weights = [each for each in model.parameters() if each.requires_grad]
    optimiser = torch.optim.AdamW(weights, recipe.learning_rate, weight_decay=_WEIGHT_DECAY, fused=True)
    first = 0
    if state := team.ask_leader(
        lambda: checkpoint.exists() and torch.load(checkpoint, "cpu", weights_only=True)
    ):
        model.load_state_dict(state["model"])
        optimiser.load_state_dict(state["optimiser"])
        # Another number of processes may have begun the run, with another number of steps.
        first = state["done"] * steps // state["steps"]
    if team.leads and first < steps:
        log(f"Training the detector on {team.device.type}, from step {first + 1:,} of {steps:,}")
    parallel = DistributedDataParallel(model) if team.size > 1 else model
    numbers = range(first * batch + team.rank, steps * batch, team.size)
    course = map_ahead(lessons.__getitem__, numbers, batch=share)
    model.train()
    started = saved = time.monotonic()
    for done in range(first + 1, steps + 1):
        torch.manual_seed(hash((seed, done, team.rank)))  # mmrotate draws the rotated view's angle
        shown = list(islice(course, share))
        inputs = network.to_inputs([lesson.pixels for lesson in shown], team.device)
        losses = parallel(inputs, [lessons.truth(lesson, team.device) for lesson in shown], mode="loss")
        optimiser.zero_grad()
        torch.stack(list(losses.values())).sum().backward()
        if not torch.nn.utils.clip_grad_norm_(weights, _LONGEST_GRADIENT).isfinite():
            raise ModelError(f"The detector diverged at step {done:,}. Lower [detector] learning_rate.")
        optimiser.param_groups[0]["lr"] = recipe.learning_rate * recipe.schedule(done - 1, steps)
        optimiser.step()
        if team.leads and (done == steps or time.monotonic() - saved >= _CHECKPOINT_SECONDS):
            with replacing(checkpoint) as draft:
                torch.save(
                    {
                        "done": done,
                        "steps": steps,
                        "model": model.state_dict(),
                        "optimiser": optimiser.state_dict(),
                    },
                    draft,
                )
            saved = time.monotonic()
            minutes = (saved - started) / (done - first) * (steps - done) / 60
            parts = ", ".join(
                f"{name.removeprefix('loss_')} {loss.item():.3f}" for name, loss in losses.items()
            )
            log(f"Step {done:,} of {steps:,}, {minutes:,.0f} min left. Losses: {parts}")
