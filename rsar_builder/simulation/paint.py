"""Drawing an object's backscatter into the scene."""

import math

import cv2
import numpy as np
from numpy.random import Generator

from rsar_builder.geometry.boxes import Floats, envelope, turn
from rsar_builder.simulation.layout import Placed
from rsar_builder.simulation.noise import Power, log_uniform, mottle, smooth_noise
from rsar_builder.simulation.sensor import Sensor
from rsar_builder.simulation.targets import KINDS, coverage


def paint_wake(rng: Generator, power: Power, ship: Placed) -> None:
    """A smooth dark trail astern, and on some the bright arms of a V."""
    length, width, heading = ship.box[2:]
    factor = np.ones_like(power)
    arms = [(0.0, rng.uniform(0.35, 0.8) if rng.random() < 0.6 else rng.uniform(1.5, 3), width)]
    arms += [(side, rng.uniform(1.3, 3.5), width / 3) for side in (-0.3, 0.3) if rng.random() < 0.4]
    for spread, level, thickness in arms:
        end = ship.box[:2] + turn(np.array([-length * rng.uniform(1.5, 6), 0]), heading + spread)
        line = np.array([ship.box[:2], end], np.int32)
        cv2.polylines(factor, [line], False, level, max(round(thickness), 1))
    soft = max(round(width / 2), 2)
    power *= cv2.blur(factor, (soft, soft))


def _roughen(rng: Generator, echo: Power, sensor: Sensor, width: float) -> Power:
    """Frays a drawn outline: tall parts lean towards the radar, and echoes bounce off the ground around."""
    grain = max(width * rng.uniform(0.1, 0.5), 2)
    cells = echo.shape[0] / grain, echo.shape[1] / grain
    fray = min(width, 30) * rng.uniform(0.02, 0.11)
    x, y = np.meshgrid(*(np.arange(side, dtype=np.float32) for side in echo.shape[::-1]))
    x += fray * smooth_noise(rng, echo.shape, cells)
    y += fray * smooth_noise(rng, echo.shape, cells)
    echo = np.asarray(cv2.remap(echo, x, y, cv2.INTER_LINEAR), np.float32)
    reach = [2 * round(width * rng.uniform(0.05, 0.2)) + 1] * 2
    reach[sensor.azimuth_axis] += 2 * round(width * rng.uniform(0, 0.4))
    halo = cv2.blur(echo, reach).clip(0) * mottle(rng, echo.shape, max(grain / 2, 1.5), 1.3)
    return np.asarray(echo + halo * log_uniform(rng, 0.005, 0.15) / max(sensor.target, 1), np.float32)


def paint_object(rng: Generator, power: Power, sensor: Sensor, placed: Placed) -> Floats:
    """Draws it so that, once imaged, it fills its true box. Returns its outline (N, 2) in the scene."""
    centre, size, heading = placed.box[:2], placed.box[2:4], placed.box[4]
    level = sensor.target * rng.lognormal(0, 0.4)
    body = np.maximum(size - 2 * sensor.bloom(level), 1)
    # A body narrower than the blur would fade: those that people could see and label are the brighter ones.
    level *= max(2.2 * max(sensor.blur) / body[1], 1)
    look = KINDS[placed.name].look(rng, *body)
    mask = coverage(look.outline, look.power.shape)
    columns, rows = np.ceil(body).astype(int).tolist()
    sprite = cv2.resize(
        np.dstack([look.power * mask, mask]).astype(np.float32), (columns, rows), interpolation=cv2.INTER_AREA
    )

    smear = log_uniform(rng, 0.2, 1.2) * size[0] * (placed.under_way and rng.random() < 0.5)
    margin = 2 + max(smear, size[1] / 2)
    limits = np.tile(power.shape[::-1], 2)
    reach = envelope(placed.box)[0] + (-margin, -margin, margin, margin)
    x0, y0, x1, y1 = reach.clip(0, limits).astype(int).tolist()
    axes = turn(np.diag(body / (columns, rows)), heading).T
    # OpenCV puts a pixel's centre at its index, half a pixel from our continuous coordinates.
    shift = centre - (x0 + 0.5, y0 + 0.5) - axes @ ((columns - 1) / 2, (rows - 1) / 2)
    drawn = cv2.warpAffine(sprite, np.column_stack([axes, shift]), (x1 - x0, y1 - y0))
    echo, covered = (
        _roughen(rng, drawn[..., 0].astype(np.float32), sensor, min(body[1], body[0] / 3)),
        drawn[..., 1],
    )

    points = centre + turn(look.glints[:, :2] * body / 2, heading) - (x0, y0)
    seen = ((points >= 0) & (points < echo.shape[::-1])).all(1)
    x, y = points[seen].astype(int).T
    echo[y, x] += look.glints[seen, 2] * math.pi * sensor.blur[0] * sensor.blur[1]
    if smear:
        streak = np.exp(-np.abs(np.linspace(-3, 3, 2 * math.ceil(smear) + 1, dtype=np.float32)))
        streak *= log_uniform(rng, 0.05, 0.4) / max(math.sqrt(level), 1) / streak.sum()
        echo += cv2.filter2D(echo, -1, np.expand_dims(streak, sensor.azimuth_axis)).clip(0)
    patch = power[y0:y1, x0:x1]
    patch += level * echo - 0.5 * covered * patch
    return centre + turn(look.outline * size / 2, heading)
