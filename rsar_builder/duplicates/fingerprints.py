"""A kilobyte or two about an image, from which its copies and the tiles that overlap it are found.

The **outline** is the signs of a thumbnail's cosine transform. It survives resizing and re-encoding,
and a flip or a quarter turn only changes signs and swaps axes.

**Landmarks** are the brightest specks of each part of the image, each with the signs of the speckle
around it. They do not depend on where a tile was cut, and no other stretch of sea has the same.
"""

import math
from dataclasses import dataclass
from typing import Literal, Self, TypeAlias

import cv2
import numpy as np
from numpy.typing import NDArray

from rsar_builder.images.scene import Pixels

Featureless: TypeAlias = Literal["blank", "noise"]

FORMAT = 1
OUTLINE_SIDE = 32
HEADER = np.dtype(
    [
        ("format", "u1"),
        ("plain", "?"),
        ("size", "<u4", 2),
        ("outline", "u1", OUTLINE_SIDE**2 // 8),
    ]
)
LANDMARK = np.dtype([("code", "<u4", 4), ("at", "<u2", 2)])

_THUMBNAIL_SIDE = 64
# Grey levels of thumbnail detail that re-encoding can invent. Lower lets more of a calm sea count.
_THUMBNAIL_NOISE = 1.0
# An image has about this many landmarks, or more if its cells would be wider than the widest.
# More find thinner overlaps, and cost memory.
_LANDMARKS, _NARROWEST_CELL, _WIDEST_CELL = 64, 16, 96
_SAMPLE_STEP = 2
_GRID = np.mgrid[-6:7, -6:7].reshape(2, -1).T
# The 128 samples nearest a landmark, less the peak's own slopes, which are alike everywhere.
_SAMPLES = _SAMPLE_STEP * _GRID[np.argsort((_GRID**2).sum(1), kind="stable")[9:137]]
_SAMPLES = _SAMPLES[np.arange(128) * 37 % 128]  # so that each word of a code draws on the whole patch
_MARGIN = int(_SAMPLES.max()) + 2


def fingerprint(grey: Pixels) -> bytes:
    """Of a whole image (rows, columns), or of the overview of a large scene."""
    thumbnail = cv2.resize(grey.astype(np.float32), (_THUMBNAIL_SIDE,) * 2, interpolation=cv2.INTER_AREA)
    header = np.array((FORMAT, False, grey.shape[::-1], _outline(thumbnail)), HEADER)
    return header.tobytes() + _landmarks(grey).tobytes()


def _outline(thumbnail):
    detail = thumbnail - cv2.blur(thumbnail, (7, 7), borderType=cv2.BORDER_REFLECT)
    # Without the squashing one ship would decide every sign, and all images with a ship there would match.
    squashed = np.arcsinh(detail / _THUMBNAIL_NOISE)
    return np.packbits(cv2.dct(squashed)[:OUTLINE_SIDE, :OUTLINE_SIDE] > 0)


def _landmarks(grey: Pixels) -> NDArray[np.void]:
    rows, columns = grey.shape[0] - 2 * _MARGIN, grey.shape[1] - 2 * _MARGIN
    if min(rows, columns) < _NARROWEST_CELL:
        return np.empty(0, LANDMARK)
    near = cv2.boxFilter(grey, cv2.CV_16U, (3, 3), normalize=False)
    around = cv2.boxFilter(grey, cv2.CV_16U, (7, 7), normalize=False)
    speckle = cv2.addWeighted(near, 49 / 9, around, -1, 0, dtype=cv2.CV_16S)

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
    landmarks = np.empty(len(cells), LANDMARK)
    landmarks["code"] = np.packbits(signs, axis=1).view("<u4")
    landmarks["at"][:, 0], landmarks["at"][:, 1] = x, y
    # Flat ground and no-data give few positive signs, and the same ones in every image.
    return landmarks[signs.sum(1) >= 40]
