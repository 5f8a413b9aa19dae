"""The ground: sea, a coast, and land with fields, streets and buildings."""

import math
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator

from rsar_builder.geometry.boxes import Floats, corners, turn
from rsar_builder.simulation.noise import Power, log_uniform, mottle, smooth_noise
from rsar_builder.simulation.sensor import Sensor


@dataclass(frozen=True)
class Coast:
    """A line through `point` along `angle`. The land lies clockwise of it."""

    point: Floats
    angle: float

    def place(self, along: float, inland: float) -> Floats:
        return self.point + turn(np.array([along, inland]), self.angle)

    def inland(self, x: Floats | Power, y: Floats | Power) -> Floats | Power:
        """Distance from the shore: negative at sea."""
        x0, y0 = self.point.tolist()
        return np.asarray((y - y0) * math.cos(self.angle) - (x - x0) * math.sin(self.angle))


def fill_box(power: Power, box: Floats | list[float], level: float) -> None:
    """Covers a rotated box with an even surface, such as a road, a river or an apron."""
    cv2.fillConvexPoly(power, np.rint((corners(box)[0] - 0.5) * 16).astype(np.int32), level, shift=4)


def sea(rng: Generator, shape: tuple[int, int], sensor: Sensor) -> Power:
    """Water under patchy wind, with a swell on some days."""
    power = sensor.sea * mottle(rng, shape, log_uniform(rng, 30, 200), rng.uniform(0.03, 0.35))
    if rng.random() < 0.4:
        cells = shape[0] / log_uniform(rng, 2.5, 14), shape[1] / log_uniform(rng, 2.5, 14)
        power *= np.exp(rng.uniform(0.1, 0.45) * smooth_noise(rng, shape, cells))
    return power


def add_land(rng: Generator, power: Power, sensor: Sensor, coast: Coast, scale: float, built: float) -> None:
    """Lays land behind `coast`. `scale` is a ship's length, and `built` the brightness of its buildings."""
    rows, columns = power.shape
    level = max(sensor.sea * 1.6, sensor.target * log_uniform(rng, 0.01, 0.12) * built)
    land = level * mottle(rng, power.shape, max(scale, 12), 0.6)
    size = min(max(scale / 3, 5), 30)
    count = int(min(rows * columns / size**2 * rng.uniform(0.03, 0.3), rows * columns / 400))
    starts = rng.uniform(0, (columns, rows), (count, 2))
    headings = coast.angle + np.pi / 2 * rng.integers(0, 2, count)
    walls = turn(np.column_stack([size * rng.lognormal(-0.3, 0.7, count), np.zeros(count)]), headings)
    lines = np.stack([starts, starts + walls], 1).astype(np.int32)
    for group, brightness in zip(np.array_split(lines, 3), (0.3, 0.8, 2.5), strict=True):
        cv2.polylines(land, list(group), False, sensor.target * built * brightness)
    for start in starts[: rng.integers(0, 5)]:
        street = [*start, 2 * rows, size * rng.uniform(0.2, 0.7), coast.angle + np.pi / 2 * rng.integers(2)]
        fill_box(land, street, sensor.sea * 1.2)
    land *= mottle(rng, power.shape, log_uniform(rng, 2, 6), rng.uniform(0.3, 1))
    x, y = rng.integers(0, (columns, rows), (count, 2)).T
    land[y, x] += sensor.target * built * rng.lognormal(0.5, 1.2, count)
    inland = coast.inland(np.arange(columns, dtype=np.float32), np.arange(rows, dtype=np.float32)[:, None])
    np.copyto(power, land, where=inland > 0)


def add_quay(rng: Generator, power: Power, sensor: Sensor, box: list[float]) -> None:
    """A bright and broken strip of concrete, cranes and bollards."""
    strip = np.zeros_like(power)
    fill_box(strip, box, sensor.target * log_uniform(rng, 0.04, 0.7))
    np.copyto(power, strip * mottle(rng, power.shape, log_uniform(rng, 2, 6), 1.1), where=strip > 0)
