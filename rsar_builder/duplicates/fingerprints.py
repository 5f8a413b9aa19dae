"""A kilobyte or two about an image, from which its copies and the tiles that overlap it are found.

The **outline** is the signs of a thumbnail's cosine transform. It survives resizing and re-encoding,
and a flip or a quarter turn only changes signs and swaps axes.

**Landmarks** are the brightest speck in each part of the image, each with the signs of the speckle
around it. They do not depend on where a tile was cut, and no other stretch of sea has the same.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Self

import cv2
import numpy as np
from numpy.typing import NDArray

from rsar_builder.geometry.boxes import Flags
from rsar_builder.images.info import ImageFile
from rsar_builder.images.scene import Pixels, open_scene, overview

FORMAT = 1
OUTLINE_SIDE = 32

_HEADER = np.dtype(
    [("format", "u1"), ("plain", "?"), ("size", "<u4", 2), ("outline", "u1", OUTLINE_SIDE**2 // 8)]
)
_LANDMARK = np.dtype([("code", "<u4", 4), ("at", "<u2", 2)])

_THUMBNAIL_SIDE = 64
# Grey levels of thumbnail detail that re-encoding can invent. Lower lets more of a calm sea count.
_THUMBNAIL_NOISE = 1.0
# A thumbnail of pure speckle stays under this peak and deviation, in mean steps between nearby cells.
_PLAIN_PEAK, _PLAIN_SPREAD = 7.0, 1.1
# An image has about this many landmarks, or more if its cells would be wider than the widest.
# More find thinner overlaps, and cost memory.
_LANDMARKS, _NARROWEST_CELL, _WIDEST_CELL = 64, 16, 96
# Flat ground and no-data give few positive signs, and the same ones in every image.
_FEWEST_SIGNS = 40

_GRID = 2 * np.mgrid[-6:7, -6:7].reshape(2, -1).T
# The 128 samples nearest a landmark, less the peak's own slopes, which are alike everywhere.
# They are shuffled so that each word of a code draws on the whole patch.
_SAMPLES = _GRID[np.argsort((_GRID**2).sum(1), kind="stable")[9:137]][np.arange(128) * 37 % 128]
_MARGIN = int(_SAMPLES.max()) + 2


def fingerprint(grey: Pixels) -> bytes:
    """Of a whole image (rows, columns), or of the overview of a large scene."""
    sums = cv2.boxFilter(grey, cv2.CV_16U, (3, 3), normalize=False)
    thumbnail = _thumbnail(sums) / 9
    header = np.array((FORMAT, _is_plain(thumbnail), grey.shape[::-1], _outline(thumbnail)), _HEADER)
    return header.tobytes() + _landmarks(grey, sums).tobytes()


def fingerprint_file(file: ImageFile) -> bytes:
    with open_scene(file) as scene:
        return fingerprint(overview(scene))


@dataclass(frozen=True)
class Fingerprints:
    """Those of N images, with M landmarks in all."""

    plain: Flags
    """(N,): whether nothing stands out in the thumbnail."""
    sizes: NDArray[np.uint32]
    """(N, 2): columns and rows of the pixels that were fingerprinted."""
    outlines: Pixels
    """(N, 128): packed signs, row by row."""
    codes: NDArray[np.uint32]
    """(M, 4)."""
    places: NDArray[np.uint16]
    """(M, 2): x and y."""
    owners: NDArray[np.int32]
    """(M,): the image of each landmark."""

    @classmethod
    def parse(cls, fingerprints: Iterable[bytes]) -> Self:
        heads, tails, counts = bytearray(), bytearray(), []
        for each in fingerprints:
            heads += each[: _HEADER.itemsize]
            tails += each[_HEADER.itemsize :]
            counts.append((len(each) - _HEADER.itemsize) // _LANDMARK.itemsize)
        headers, landmarks = np.frombuffer(heads, _HEADER), np.frombuffer(tails, _LANDMARK)
        owners = np.repeat(np.arange(len(counts), dtype=np.int32), counts)
        codes, places = np.ascontiguousarray(landmarks["code"]), np.ascontiguousarray(landmarks["at"])
        return cls(headers["plain"], headers["size"], headers["outline"], codes, places, owners)


def _thumbnail(sums: NDArray[Any]) -> NDArray[Any]:
    # Averaging by a fractional ratio is slow. Sampling the smoothed image first is as good while it is dense.
    side = 4 * _THUMBNAIL_SIDE
    sampling = cv2.INTER_LINEAR if max(sums.shape) <= 4 * side else cv2.INTER_AREA
    sampled = cv2.resize(sums, (side, side), interpolation=sampling).astype(np.float32)
    return cv2.resize(sampled, (_THUMBNAIL_SIDE, _THUMBNAIL_SIDE), interpolation=cv2.INTER_AREA)


def _is_plain(thumbnail: NDArray[Any]) -> bool:
    darkest, brightest, _, _ = cv2.minMaxLoc(thumbnail)
    mean, spread = (each.item() for each in cv2.meanStdDev(thumbnail))
    step = cv2.norm(thumbnail[2:], thumbnail[:-2], cv2.NORM_L1) / thumbnail[2:].size
    peak = max(brightest - mean, mean - darkest)
    return bool(max(peak - _PLAIN_PEAK * step, spread - _PLAIN_SPREAD * step) <= _THUMBNAIL_NOISE)


def _outline(thumbnail: NDArray[Any]) -> Pixels:
    detail = thumbnail - cv2.blur(thumbnail, (7, 7), borderType=cv2.BORDER_REFLECT)
    # Without the squashing one ship would decide every sign, and all images with a ship there would match.
    squashed = np.arcsinh(detail / _THUMBNAIL_NOISE)
    return np.packbits(cv2.dct(squashed)[:OUTLINE_SIDE, :OUTLINE_SIDE] > 0)


def _landmarks(grey: Pixels, sums: NDArray[Any]) -> NDArray[np.void]:
    rows, columns = grey.shape[0] - 2 * _MARGIN, grey.shape[1] - 2 * _MARGIN
    if min(rows, columns) < _NARROWEST_CELL:
        return np.empty(0, _LANDMARK)
    wider = cv2.boxFilter(grey, cv2.CV_16U, (7, 7), normalize=False)
    speckle = cv2.addWeighted(sums.view(np.int16), 49 / 9, wider.view(np.int16), -1, 0)

    cell = min(max(math.sqrt(rows * columns / _LANDMARKS), _NARROWEST_CELL), _WIDEST_CELL)
    down, across = max(round(rows / cell), 1), max(round(columns / cell), 1)
    height, width = rows // down, columns // across
    inner = speckle[_MARGIN : _MARGIN + down * height, _MARGIN : _MARGIN + across * width]
    peaks = inner.reshape(down, height, across, width).swapaxes(1, 2).reshape(down * across, -1).argmax(1)
    cells = np.arange(down * across)
    y = _MARGIN + cells // across * height + peaks // width
    x = _MARGIN + cells % across * width + peaks % width

    stride = grey.shape[1]
    signs = speckle.take((y * stride + x)[:, None] + _SAMPLES @ (stride, 1)) > 0
    landmarks = np.empty(len(cells), _LANDMARK)
    landmarks["code"] = np.packbits(signs, axis=1).view("<u4")
    landmarks["at"][:, 0], landmarks["at"][:, 1] = x, y
    return landmarks.compress(signs.sum(1) >= _FEWEST_SIGNS)
