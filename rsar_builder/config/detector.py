"""`[detector]`: the detector engine, H2RBox-v2 through mmrotate."""

from typing import Literal, TypeAlias

from pydantic import Field

from rsar_builder.config.section import Section

PresetName: TypeAlias = Literal["small", "paper"]

METHODS = {
    "fcos": "FCOS",
    "acm": "H2RBox-v2, ACM",
    "psc": "H2RBox-v2, PSC",
    "ucr2": "H2RBox-v2, UCR 2D",
    "ucr3": "H2RBox-v2, UCR 3D",
    "hard": "H2RBox-v2, hard constraint",
}
"""What `rsar detector compare` can run."""
PAPERS_METHODS = ("fcos", "acm", "psc", "ucr2", "ucr3")


class Detector(Section):
    """A key that is left unset takes the preset's value."""

    preset: PresetName = "small"
    """`small` trains on a CPU. `paper` is the paper's ResNet-50 recipe, and needs a GPU."""
    backbone: str | None = Field(None, min_length=1)
    """Pretrained ResNet weights: a Hugging Face model, a folder with a `model.safetensors`, or `none`."""
    pixels: int | None = Field(None, ge=64, le=4096, multiple_of=32)
    """The side of the square that the network sees."""
    epochs: int | None = Field(None, ge=1)
    """Passes over the data."""
    steps: int | None = Field(None, ge=1)
    """Optimiser steps, in place of `epochs`."""
    batch: int | None = Field(None, ge=1)
    """Windows in a step, over all processes. Each is seen in three views."""
    learning_rate: float | None = Field(None, gt=0)
    unit_circle_weight: float | None = Field(None, gt=0)
    """UCR's λ_uc. Unset: 0.05."""
    confidence: float = Field(0.5, gt=0, le=1)
    """The score from which a detection with no source box goes to review."""
