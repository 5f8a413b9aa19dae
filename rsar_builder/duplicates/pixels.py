"""Confirming a match on the pixels.

Two stretches of sea, or one port on two dates, look alike but have different speckle. So every test here
starts from the finest detail that both images hold.
"""

import math
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import lru_cache
from itertools import product
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from rsar_builder.duplicates.matches import NARROWEST_MATCH, Match, orient
from rsar_builder.images.info import ImageFile
from rsar_builder.images.scene import OVERVIEW_SIDE, DecodedScene, Pixels, Scene, open_scene

# A shared part is compared in windows, whole up to 4,096 px a side and by a spread of windows beyond.
_WINDOW, _WINDOWS_ACROSS = 1024, 4
_CACHED_IMAGES, _CACHED_PIXELS = 128, 1100**2
_BORDER = 3  # screenshots and crops often have a white line along an edge
_BLOCK = 32
# Detail is clipped at this many grey levels, so that sea counts as much as a ship.
_DETAIL_CLIP = 3.0
_FLAT_VARIANCE = 0.05
# A margin is flat over the first. The second reaches past its edge, and past JPEG's ringing there.
_FLAT_PATCH, _AROUND_MARGIN = np.ones((9, 9), np.uint8), np.ones((33, 33), np.uint8)
_KEPT_VARIANCE = 0.4  # a block with less of the other image's detail than this has been flattened
# Unrelated speckle correlates at 0 ± 0.05, and a dark sea saved at JPEG quality 30 at about 0.4.
_LEAST_CORRELATION, _FAINT_CORRELATION = 0.3, 0.15
# A spot differs if it is off by this many times the mean difference, kept within these grey levels.
# Lower tells a fainter extra ship; higher accepts rougher resizing.
_SPOT_FACTOR, _SPOT_LIMITS = 14, (20, 80)
_ALIASING = 1.4  # resizing without averaging can brighten a point scatterer by this much
_GAIN_LIMITS = 2 / 3, 3 / 2


class Scenes:
    """Opens images. The latest small ones stay decoded, since a tile meets several neighbours in a row."""

    def __init__(self) -> None:
        self._decoded = lru_cache(_CACHED_IMAGES)(_decode)

    def open(self, file: ImageFile) -> AbstractContextManager[Scene]:
        if file.width * file.height > _CACHED_PIXELS:
            return open_scene(file)
        return nullcontext(self._decoded(file))

    def confirm(self, match: Match, first: ImageFile, second: ImageFile) -> bool:
        """Whether the pixels bear out a match. Flat images confirm nothing."""
        longest = max(first.width, first.height, second.width, second.height)
        # Landmarks place a large scene only to a pixel of its overview.
        shrink = min(OVERVIEW_SIDE / longest, 1) if match.clue == "landmarks" else 1
        with self.open(first) as one, self.open(second) as other:
            windows = _shared_windows(match, one, other, shrink)
            return _is_copy(windows) if match.kind == "copy" else _is_overlap(windows)


def _decode(file: ImageFile) -> Scene:
    with open_scene(file) as scene:
        return DecodedScene(scene.read(0, 0, *scene.size, scene.size))


def _shared_windows(match: Match, first: Scene, second: Scene, shrink: float) -> Iterator[list[Pixels]]:
    """The same parts of both images, lying alike, at the coarser one's resolution."""
    step = -1 if match.orientation & 4 else 1
    (start, stop), (low, high) = np.reshape([match.first_box, match.second_box], (2, 2, 2))
    size = np.ceil(np.minimum(stop - start, (high - low)[::step]) * shrink).astype(int)
    side = np.minimum(size, _WINDOW)
    down, across = (
        np.linspace(0, size[axis] - side[axis], min(math.ceil(size[axis] / _WINDOW), _WINDOWS_ACROSS)).round()
        for axis in (1, 0)
    )
    columns, rows = side.tolist()
    for y, x in product(down, across):
        in_first = start + np.add([(0, 0), side], (x, y)) / size * (stop - start)
        in_second = np.sort(match.reversed().points_in_first(in_first), axis=0)
        one = first.read(*_whole_pixels(in_first), (columns, rows))
        other = second.read(*_whole_pixels(in_second), (columns, rows)[::step])
        if min(rows, columns) >= NARROWEST_MATCH:
            yield [
                each[_BORDER:-_BORDER, _BORDER:-_BORDER] for each in (one, orient(other, match.orientation))
            ]


def _whole_pixels(corners: NDArray[Any]) -> tuple[int, int, int, int]:
    x0, y0, x1, y1 = map(round, corners.ravel().tolist())
    return x0, y0, x1, y1


def _is_overlap(windows: Iterator[list[Pixels]]) -> bool:
    """Whether most blocks share their detail. A watermark that both carry agrees in a few only."""
    shared, one, other = np.hstack([np.empty((3, 0)), *map(_block_moments, windows)])
    correlations = (shared / np.sqrt(one * other + 1e-6))[np.maximum(one, other) > _FLAT_VARIANCE]
    return bool(len(correlations) and np.median(correlations) >= _LEAST_CORRELATION)


def _is_copy(windows: Iterator[list[Pixels]]) -> bool:
    """Whether the detail agrees all over, and no spot, such as a ship, is in one image only."""
    blocks: list[NDArray[Any]] = [np.empty((3, 0))]
    for window in windows:
        if _has_differing_spot(window):
            return False
        blocks.append(_block_moments(window))
    shared, one, other = np.hstack(blocks)
    # Hard compression flattens a dark sea, and then only the rest can speak.
    kept = np.minimum(one, other) > np.maximum(_KEPT_VARIANCE * np.maximum(one, other), _FLAT_VARIANCE)
    if not kept.any() or shared.sum() < _FAINT_CORRELATION * math.sqrt(one.sum() * other.sum()):
        return False
    correlations = shared[kept] / np.sqrt(one * other)[kept]
    worst_tenth, median = np.percentile(correlations, [10, 50])
    return bool(worst_tenth >= _FAINT_CORRELATION and median >= _LEAST_CORRELATION)


def _block_moments(window: Sequence[Pixels]) -> NDArray[Any]:
    """(3, blocks): the mean product of the two images' detail, and its mean square in each."""
    one, other = (_detail(pixels) for pixels in window)
    # The edge of a no-data margin or of padding is alike in unrelated images.
    margin = cv2.dilate(_flat(window[0]) & _flat(window[1]), _AROUND_MARGIN).view(bool)
    one[margin] = other[margin] = 0
    down, across = (max(side // _BLOCK, 1) for side in one.shape)
    # A whole number of pixels to a block takes OpenCV's fast path.
    whole = np.s_[: one.shape[0] // down * down, : one.shape[1] // across * across]
    means = [
        cv2.resize(a[whole] * b[whole], (across, down), interpolation=cv2.INTER_AREA)
        for a, b in ((one, other), (one, one), (other, other))
    ]
    return np.reshape(means, (3, -1))


def _flat(pixels: Pixels) -> NDArray[Any]:
    """1 where all pixels nearby have one grey level, else 0."""
    return np.asarray(cv2.morphologyEx(pixels, cv2.MORPH_GRADIENT, _FLAT_PATCH) == 0).view(np.uint8)


def _detail(pixels: Pixels) -> NDArray[Any]:
    grey = pixels.astype(np.float32)
    detail = cv2.subtract(cv2.GaussianBlur(grey, (3, 3), 0), cv2.GaussianBlur(grey, (7, 7), 2))
    return np.clip(detail, -_DETAIL_CLIP, _DETAIL_CLIP, out=detail)


def _has_differing_spot(window: Sequence[Pixels]) -> bool:
    one, other = (cv2.GaussianBlur(pixels.astype(np.float32), (0, 0), 1.2) for pixels in window)
    (mean, spread), (other_mean, other_spread) = (np.ravel(cv2.meanStdDev(each)) for each in (one, other))
    gain = float(np.clip((spread + 1) / (other_spread + 1), *_GAIN_LIMITS))
    toned = cv2.addWeighted(other, gain, other, 0, float(mean - gain * other_mean))
    return _stands_out(one, other) and _stands_out(one, toned)


def _stands_out(one: NDArray[Any], other: NDArray[Any]) -> bool:
    limit = np.clip(_SPOT_FACTOR * cv2.norm(one, other, cv2.NORM_L1) / one.size, *_SPOT_LIMITS)
    # Resizing may shift an edge by a pixel or two, so a spot must be brighter than all that is so near it.
    near = np.ones((5, 5), np.uint8)
    return any((a - _ALIASING * cv2.dilate(b, near)).max() > limit for a, b in ((one, other), (other, one)))
