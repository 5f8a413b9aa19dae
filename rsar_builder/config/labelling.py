"""`[labelling]`: how rotated boxes are proposed."""

from typing import Literal, TypeAlias

from pydantic import Field

from rsar_builder.config.section import Section

EngineName: TypeAlias = Literal["chip", "detector"]


class Labelling(Section):
    engine: EngineName = "chip"
    seed: int = Field(0, ge=0, lt=2**32)
    coder: Literal["ucr2", "ucr3", "acm", "psc", "hard"] = "ucr2"
    """The angle coder: UCR in two or three dimensions, or one that it is compared with."""
    m_invalid: float = Field(0.2, ge=0, lt=1)
    """UCR's invalid region: a prediction with Σm² below this learns from the unit-circle loss alone."""
    effort: float = Field(1.0, gt=0, le=100)
    """Multiplies the chip engine's training steps."""
    round: dict[str, bool] = {}
    """Whether a class keeps its horizontal boxes, as oil tanks do. Unset: found from the data."""
