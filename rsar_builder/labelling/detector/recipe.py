"""The two presets, and a workspace's settings laid over them."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from rsar_builder.config.detector import Detector, PresetName
from rsar_builder.labelling.chip.optimise import one_cycle
from rsar_builder.labelling.detector.framing import Framing
from rsar_builder.labelling.ucr import AngleCoder


@dataclass(frozen=True)
class Architecture:
    """A ResNet, a feature pyramid from stride 8 up, and an FCOS head."""

    depth: int
    stages: int
    channels: int
    convolutions: int
    reaches: tuple[int, ...]
    """The farthest side, in pixels, that each level but the last regresses."""
    frozen_statistics: bool
    """Batch norm keeps its pretrained statistics, as it must with a batch of two."""
    first_guess: float
    """The distance to each side, in strides, before training. From 0 half of them start with no gradient."""


@dataclass(frozen=True)
class Design:
    """All that a trained detector is, but its weights. A saved model holds it as JSON."""

    architecture: Architecture
    coder: AngleCoder | None
    """None for the paper's baseline, supervised FCOS that regresses θ itself."""
    classes: list[str]
    round_classes: list[str]
    framing: Framing
    symmetries: int


@dataclass(frozen=True)
class Recipe:
    architecture: Architecture
    backbone: str
    pixels: int
    close_up: bool
    """Learn from small windows around objects, in place of whole images."""
    symmetries: int
    """How many of the square's symmetries vary training and are averaged: 4 are its flips, 8 all."""
    epochs: int | None
    steps: int | None
    batch: int
    learning_rate: float
    schedule: Callable[[int, int], float]
    """The share of the learning rate at a step, of so many steps."""


def _two_drops(step: int, steps: int) -> float:
    """mmrotate's schedule: 500 steps of warm-up from a third, and a tenth after epochs 8 and 11 of 12."""
    drops = (12 * step >= 8 * steps) + (12 * step >= 11 * steps)
    return min(1 / 3 + 2 / 3 * step / 500, 1.0) / 10.0**drops


PRESETS: dict[PresetName, Recipe] = {
    "paper": Recipe(
        Architecture(50, 4, 256, 4, (64, 128, 256, 512), frozen_statistics=True, first_guess=0.0),
        backbone="timm/resnet50.tv_in1k",
        pixels=800,
        close_up=False,
        symmetries=4,
        epochs=12,
        steps=None,
        batch=2,
        learning_rate=5e-5,
        schedule=_two_drops,
    ),
    "small": Recipe(
        Architecture(18, 3, 64, 2, (40,), frozen_statistics=False, first_guess=1.5),
        backbone="timm/resnet18.tv_in1k",
        pixels=128,
        close_up=True,
        symmetries=8,
        epochs=None,
        steps=2000,
        batch=8,
        learning_rate=1.5e-3,
        schedule=lambda step, steps: one_cycle((step + 0.5) / steps),
    ),
}


def recipe_for(settings: Detector) -> Recipe:
    given = settings.model_dump(exclude_none=True, exclude={"preset", "unit_circle_weight", "confidence"})
    if "epochs" in given:
        given.setdefault("steps", None)
    return replace(PRESETS[settings.preset], **given)
