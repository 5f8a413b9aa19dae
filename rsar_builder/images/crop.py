"""The one crop: what a window shows of a scene."""

import math

import cv2
import numpy as np

from rsar_builder.geometry.window import Window
from rsar_builder.images.scene import Pixels, Scene

_MARGIN = 2  # image pixels that interpolation reads beyond the window


def pixels_read(window: Window, width: int, height: int) -> tuple[int, int, int, int]:
    """The box of an image that `crop` reads. It is empty if the window lies outside."""
    left, top, right, bottom = window.bounds
    x0, x1 = (min(max(x, 0), width) for x in (math.floor(left) - _MARGIN, math.ceil(right) + _MARGIN))
    y0, y1 = (min(max(y, 0), height) for y in (math.floor(top) - _MARGIN, math.ceil(bottom) + _MARGIN))
    return x0, y0, x1, y1


def crop(scene: Scene, window: Window, fill: int | None = None) -> Pixels:
    """Grey pixels (rows, columns): area-averaged when the window shrinks, bilinear when it enlarges.

    Beyond the image lies the grey level `fill`, by default the median of what is in view.
    """
    width, height = scene.size
    left, top, right, bottom = window.bounds
    x0, y0, x1, y1 = pixels_read(window, width, height)
    if x0 >= x1 or y0 >= y1:
        return np.full((window.rows, window.columns), fill or 0, np.uint8)
    shrink = min(window.zoom, 1.0)
    size = max(round((x1 - x0) * shrink), 1), max(round((y1 - y0) * shrink), 1)
    part = scene.read(x0, y0, x1, y1, size)
    step_x, step_y = size[0] / (x1 - x0) / window.zoom, size[1] / (y1 - y0) / window.zoom
    # OpenCV puts a pixel's centre at its index, half a pixel from our continuous coordinates.
    to_part = np.array(
        [
            [step_x, 0, step_x * ((left - x0) * window.zoom + 0.5) - 0.5],
            [0, step_y, step_y * ((top - y0) * window.zoom + 0.5) - 0.5],
        ]
    )
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    warped = cv2.warpAffine(part, to_part, (window.columns, window.rows), None, flags, cv2.BORDER_REPLICATE)
    pixels = np.asarray(warped, np.uint8)
    if left < 0 or top < 0 or right > width or bottom > height:
        grey = int(np.median(part[::2, ::2])) if fill is None else fill
        (c0, r0), (c1, r1) = np.rint(window.points_in_window([(0, 0), (width, height)])).clip(0).astype(int)
        pixels[:r0] = pixels[r1:] = pixels[:, :c0] = pixels[:, c1:] = grey
    return pixels
