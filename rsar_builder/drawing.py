"""Boxes drawn on enlarged chips, and galleries of them. Pictures are (rows, columns, 3) in OpenCV's BGR."""

import math
from collections.abc import Iterable, Sequence
from typing import TypeAlias

import cv2
import numpy as np
from numpy.typing import ArrayLike

from rsar_builder.geometry.boxes import corners
from rsar_builder.geometry.window import Window
from rsar_builder.images.crop import crop
from rsar_builder.images.scene import Pixels, Scene

Colour: TypeAlias = tuple[int, int, int]
Layer: TypeAlias = tuple[ArrayLike, Colour]
"""Rotated boxes (N, 5) in the image, and their colour. Pass horizontal ones through `from_horizontal`."""

# These stay apart on grey and for colour-blind readers.
SOURCE_COLOUR: Colour = (32, 176, 255)  # orange
LABEL_COLOUR: Colour = (255, 208, 32)  # blue
TRUTH_COLOUR: Colour = (200, 90, 255)  # pink
TEXT_COLOUR: Colour = (235, 235, 235)

_SUBPIXEL_BITS = 4
_SMALLEST_VIEW = 20  # image pixels: a box of a few still gets some surroundings
_STRIP = 22  # rows of a caption
_PAPER = 24  # grey level behind captions and between pictures


def chip_window(horizontal: ArrayLike, pixels: int = 160, margin: float = 1.5) -> Window:
    """The square around one horizontal box, `margin` times its longer side."""
    x0, y0, x1, y1 = np.ravel(horizontal).tolist()
    side = max(margin * max(x1 - x0, y1 - y0), _SMALLEST_VIEW)
    return Window.square((x0 + x1) / 2, (y0 + y1) / 2, side, pixels)


def draw_window(scene: Scene, window: Window, layers: Iterable[Layer] = (), thickness: int = 1) -> Pixels:
    """What the window shows, black beyond the image, with each layer's boxes on top."""
    picture = np.asarray(cv2.cvtColor(crop(scene, window, fill=0), cv2.COLOR_GRAY2BGR), np.uint8)
    for boxes, colour in layers:
        # OpenCV puts a pixel's centre at its index, half a pixel from our continuous coordinates.
        points = (window.points_in_window(corners(boxes)) - 0.5) * 2**_SUBPIXEL_BITS
        outlines = list(np.rint(points).astype(np.int32))
        cv2.polylines(picture, outlines, True, colour, thickness, cv2.LINE_AA, _SUBPIXEL_BITS)
    return picture


def captioned(picture: Pixels, *words: tuple[str, Colour]) -> Pixels:
    """The picture above a line of coloured phrases. What does not fit is cut off."""
    strip = np.full((_STRIP, picture.shape[1], 3), _PAPER, np.uint8)
    left = 4
    for text, colour in words:
        cv2.putText(strip, text, (left, _STRIP - 7), cv2.FONT_HERSHEY_SIMPLEX, 0.45, colour, 1, cv2.LINE_AA)
        left += cv2.getTextSize(text, cv2.FONT_HERSHEY_SIMPLEX, 0.45, 1)[0][0] + 12
    return np.vstack([picture, strip])


def gallery(pictures: Sequence[Pixels], columns: int, gap: int = 4) -> Pixels:
    """Pictures of one size, row by row."""
    height, width = (side + gap for side in pictures[0].shape[:2])
    rows = math.ceil(len(pictures) / columns)
    sheet = np.full((rows * height - gap, columns * width - gap, 3), _PAPER, np.uint8)
    for index, picture in enumerate(pictures):
        row, column = divmod(index, columns)
        sheet[row * height : (row + 1) * height - gap, column * width : (column + 1) * width - gap] = picture
    return sheet


def encode(picture: Pixels, suffix: str = ".png") -> bytes:
    """The bytes of a .png or .jpg file."""
    settings = [cv2.IMWRITE_PNG_COMPRESSION, 6] if suffix == ".png" else [cv2.IMWRITE_JPEG_QUALITY, 85]
    return cv2.imencode(suffix, picture, settings)[1].tobytes()
