"""What an engine is given and what it gives back. Arrays only: no shapely, pydantic or SQL."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, Protocol, Self

from torch import Tensor

from rsar_builder.geometry.boxes import Flags, Floats, Integers, Names
from rsar_builder.images.info import ImageFile


@dataclass(frozen=True)
class Samples:
    """N objects, ordered by image."""

    files: Sequence[ImageFile]
    image: Integers
    """Each object's place in `files`."""
    horizontal: Floats
    """(N, 4): the source's box."""
    classes: Names
    q: Floats
    """Its drawing style, as in `extents`."""
    headless: Flags
    """Round, or of ambiguous heading: it teaches no angle."""
    corrections: Floats
    """(N, 5): a person's rotated box that may be learnt from, else NaN."""

    def __len__(self) -> int:
        return len(self.image)

    def __getitem__(self, rows: Flags | Integers | slice) -> Self:
        arrays = {field.name: getattr(self, field.name)[rows] for field in fields(self)[1:]}
        return replace(self, **arrays)


@dataclass(frozen=True)
class Detections:
    """M objects that an engine found by itself."""

    image: Integers
    boxes: Floats
    classes: Names
    scores: Floats


@dataclass(frozen=True)
class Prior:
    """What an engine sees in the pixels at each of N boxes, before the fit to the source's box."""

    boxes: Floats
    """(N, 5) rotated boxes."""
    spread: Floats
    """(N, 3): standard deviations of log w, log h and θ."""
    detections: Detections | None = None
    """Its confident detections in those images, where it searches them."""


class Engine(Protocol):
    """A trained engine. Its package also has the functions `train` and `restore` that make one."""

    def predict(self, samples: Samples) -> Prior: ...

    def state(self) -> tuple[dict[str, Tensor], dict[str, Any]]:
        """Its weights, and the JSON that `restore` needs beside them."""
