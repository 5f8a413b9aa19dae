"""Learning from people's boxes how a source's proposals are off, and moving the rest the same way."""

from dataclasses import dataclass

import numpy as np

from rsar_builder.geometry.boxes import Flags, Floats


@dataclass(frozen=True)
class Correction:
    shift: Floats

    def apply(self, boxes: Floats) -> Floats:
        return np.column_stack([boxes[:, :2] + self.shift, boxes[:, 2:]])


def learn_correction(proposed: Floats, decided: Floats, accepted: Flags) -> Correction:
    offsets = (decided - proposed)[:, :2]
    return Correction(np.median(offsets, 0) * len(offsets) / (len(offsets) + 10))
