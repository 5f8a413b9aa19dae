"""`[labelling]`: how rotated boxes are proposed."""

from typing import Literal, TypeAlias

from pydantic import Field

from rsar_builder.config.section import Section

EngineName: TypeAlias = Literal["chip", "detector"]


class Labelling(Section):
    engine: EngineName = "chip"
    seed: int = Field(0, ge=0, lt=2**32)
    coder: Literal["ucr2", "ucr3", "acm", "psc", "hard"] | None = None
    """The angle coder: UCR in 2D or 3D, or one of its rivals. Unset: acm for chips, ucr2 for the detector."""
    m_invalid: float = Field(0.2, ge=0, lt=1)
    """UCR's invalid region: a prediction with Σm² below this learns from the unit-circle loss alone."""
    effort: float = Field(1.0, gt=0, le=100)
    """Multiplies the chip engine's training steps."""
    round: dict[str, bool] = {}
    """Whether a class keeps its horizontal boxes, as oil tanks do. Unset: found from the data."""
