"""The chip engine: H2RBox-v2's symmetry learning and UCR on a chip around each given box."""

from rsar_builder.labelling.chip.engine import restore
from rsar_builder.labelling.chip.training import train

__all__ = ["restore", "train"]
