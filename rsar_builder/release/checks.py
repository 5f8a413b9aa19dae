"""The checks that any set of images with rotated boxes gets: its pixels, its geometry and its leaks."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
import shapely

from rsar_builder.duplicates import find_leaks, fingerprint
from rsar_builder.errors import ImageError
from rsar_builder.geometry.boxes import Floats, Integers, from_corners
from rsar_builder.images.examine import examine
from rsar_builder.images.info import ImageFile
from rsar_builder.images.parallel import map_ahead
from rsar_builder.progress import track

_LEAST_FILL = 0.9  # of its smallest rectangle, for four corners to pass as one; whole-pixel corners cost this


@dataclass(frozen=True, slots=True)
class Problem:
    check: Literal["files", "geometry", "counts", "leaks"]
    file: str
    """Its path within the set."""
    message: str
    is_fault: bool = True
    """False for a warning, which does not fail the set."""


@dataclass(frozen=True, slots=True)
class Decoded:
    file: ImageFile
    sha256: str
    fingerprint: bytes


@dataclass(frozen=True, slots=True)
class Leak:
    first: int
    second: int
    kind: str
    """`copy` or `overlap`."""

    def problem(self, names: Sequence[str], is_fault: bool = True) -> Problem:
        relation = "is a copy of" if self.kind == "copy" else "overlaps"
        known = "" if is_fault else ", as the manifest declares"
        return Problem("leaks", names[self.first], f"{relation} {names[self.second]}{known}", is_fault)


def decode_images(folder: Path, names: Sequence[str]) -> tuple[dict[int, Decoded], list[Problem]]:
    """The images that decode, by their place in `names`, and a problem for each of the others."""

    def decode(name: str) -> Decoded | Problem:
        try:
            seen = examine(folder / name)
        except (ImageError, OSError) as error:
            return Problem("files", name, f"cannot be used as an image: {error}")
        return Decoded(seen.file, seen.sha256, fingerprint(seen.grey))

    results = list(track(map_ahead(decode, names), "Decoding images", len(names)))
    decoded = {row: each for row, each in enumerate(results) if isinstance(each, Decoded)}
    return decoded, [each for each in results if isinstance(each, Problem)]


def leaks_between(decoded: dict[int, Decoded], splits: Sequence[str], labelled: set[int]) -> list[Leak]:
    """Images of different splits that share pixels. Two blank backgrounds are no leak."""
    rows, images = list(decoded), decoded.values()
    matches = find_leaks(
        [each.file for each in images], [splits[row] for row in rows], [each.fingerprint for each in images]
    )
    kinds: dict[frozenset[int], str] = {
        frozenset((rows[each.first], rows[each.second])): each.kind for each in matches
    }
    # A fingerprint needs texture, which a labelled image may lack and still be a copy.
    same_bytes = defaultdict(list)
    for row in sorted(labelled & decoded.keys()):
        same_bytes[decoded[row].sha256].append(row)
    for first, *others in same_bytes.values():
        kinds |= {frozenset((first, row)): "copy" for row in others if splits[row] != splits[first]}
    leaks = [Leak(min(pair), max(pair), kind) for pair, kind in kinds.items()]
    return sorted(leaks, key=lambda leak: (leak.first, leak.second))


def check_geometry(
    corners: Floats, image: Integers, sizes: Floats, names: Sequence[str]
) -> Iterator[Problem]:
    """Checks corners (N, 4, 2), ordered by `image`, which indexes `sizes` (NaN if unknown) and `names`."""
    finite = np.abs(corners).max((1, 2)) < 1e9
    points = np.where(finite[:, None, None], corners, 0)
    outlines = shapely.polygons(points)
    rectangle = from_corners(points)[:, 2:4].prod(1)
    empty = finite & (rectangle < 1e-6)
    twisted = finite & ~empty & ~shapely.is_valid(outlines)
    sound = finite & ~empty & ~twisted
    outside = sound & ((points.max(1) <= 0) | (points.min(1) >= sizes.reshape(-1, 2)[image])).any(1)
    repeated = np.ones(len(image), bool)
    repeated[np.unique(np.column_stack([image, points.reshape(-1, 8)]), axis=0, return_index=True)[1]] = False
    numbers = np.arange(len(image)) - np.searchsorted(image, image) + 1
    for rows, message, is_fault in (
        (~finite, "has a coordinate that is absurd or not a number", True),
        (empty, "has no area", True),
        (twisted, "has sides that cross", True),
        (outside, "lies outside its image", True),
        (sound & (shapely.area(outlines) < _LEAST_FILL * rectangle), "is not a rectangle", False),
        (sound & repeated, "repeats an earlier box", False),
    ):
        for row in np.flatnonzero(rows):
            yield Problem("geometry", names[image[row]], f"box {numbers[row]} {message}", is_fault)
