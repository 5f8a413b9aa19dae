"""What each class looks like, in its own frame: u from stern to bow and v across, both from −1 to 1."""

from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator

from rsar_builder.geometry.boxes import Floats
from rsar_builder.simulation.noise import Power, log_uniform, mottle, smooth_noise

CLASSES = ("ship", "aircraft", "car", "tank", "bridge", "harbor")
"""RSAR's classes, in its order."""

_SQUARE = np.array([[-1.0, -1], [1, -1], [1, 1], [-1, 1]])


@dataclass(frozen=True)
class Look:
    outline: Floats
    """(N, 2): a polygon in (u, v) that touches all four sides of the true box."""
    power: Power
    """Its backscatter over the whole box, about 1 on average."""
    glints: Floats
    """(N, 3): u, v and the power of point scatterers."""


def sprite_shape(length: float, width: float) -> tuple[int, int]:
    """Rows and columns on which to draw an object: small ones get several to a pixel."""
    return max(round(width), 16), max(round(length), 32)


def coverage(outline: Floats, shape: tuple[int, ...]) -> Power:
    """1 inside the outline and 0 outside, on a sprite."""
    mask = np.zeros(shape, np.float32)
    points = (outline + 1) / 2 * (shape[1] - 1, shape[0] - 1)
    cv2.fillPoly(mask, [np.rint(points * 16).astype(np.int32)], 1.0, shift=4)
    return mask


def _frame(length: float, width: float) -> tuple[Power, Power]:
    rows, columns = sprite_shape(length, width)
    u, v = (np.linspace(-1, 1, count, dtype=np.float32) for count in (columns, rows))
    return u[None], v[:, None]


def _ridge(distance: Power | Floats, width: float) -> Power:
    return np.asarray(np.exp(-np.square(distance / width)), np.float32)


def _mirrored(u: Floats, v: Floats) -> Floats:
    return np.column_stack([np.r_[u, u[::-1]], np.r_[v, -v[::-1]]])


def _glints(rng: Generator, points: Floats, power: float, spread: float = 1.0) -> Floats:
    return np.column_stack([points, power * rng.lognormal(0, spread, len(points))])


def _ship(rng: Generator, length: float, width: float) -> Look:
    stations = -np.cos(np.linspace(0, np.pi, 25))
    bow, stern = rng.uniform(0.15, 0.95), log_uniform(rng, 0.08, 0.9)
    transom = rng.uniform(0.1, 0.9)
    forward, aft = ((stations - 1) / bow + 1).clip(0), ((-stations - 1) / stern + 1).clip(0)
    beam = (1 - forward**2).clip(0) ** rng.uniform(0.4, 1) * (1 - (1 - transom) * aft**2)
    u, v = _frame(length, width)
    shape = v.size, u.size
    side = v / np.interp(u, stations, beam).clip(0.05).astype(np.float32)
    deck = np.full(shape, log_uniform(rng, 0.08, 1) if width > 5 else 1, np.float32)
    rim = max(rng.uniform(0.12, 0.35), 1.2 / width)
    deck += rng.uniform(0, 3) * _ridge(side - rng.choice([-0.85, 0.85]), rim)
    deck += rng.uniform(0, 1) * _ridge(np.abs(side) - 0.85, rim)
    if rng.random() < 0.45:  # hatches or container stacks
        hatches = np.cos(u * rng.uniform(8, 30) + rng.uniform(0, 6)).clip(0) ** 4
        deck += rng.uniform(0.5, 3) * hatches
    if rng.random() < 0.3:  # a tanker's pipes
        deck += rng.uniform(0.5, 2) * _ridge(v, rim)
    house = rng.uniform(-0.85, -0.55) if rng.random() < 0.7 else rng.uniform(-0.3, 0.4)
    deck *= 1 + log_uniform(rng, 0.3, 6) * _ridge(u - house, rng.uniform(0.06, 0.25))
    deck *= np.exp(rng.uniform(0.1, 0.9) * smooth_noise(rng, shape, (1, rng.uniform(3, 9))))
    cell = log_uniform(rng, 1.5, 5)
    deck *= np.exp(rng.uniform(0.4, 1.6) * smooth_noise(rng, shape, (width / cell, length / cell)))
    along = np.r_[house, rng.uniform(-0.9, 0.9, rng.poisson(1 + length / 8))]
    across = rng.uniform(-0.8, 0.8, len(along)) * np.interp(along, stations, beam)
    glints = _glints(rng, np.column_stack([along, across]), log_uniform(rng, 1, 8))
    if rng.random() < 0.3:  # a corner that faces the radar squarely
        glints[0, 2] = log_uniform(rng, 0.7, 12) * length
    return Look(_mirrored(stations, beam / beam.max()), deck / np.sqrt(deck).mean() ** 2, glints)


def _aircraft(rng: Generator, length: float, width: float) -> Look:
    body, root, sweep = rng.uniform(0.1, 0.16), rng.uniform(0.2, 0.4), rng.uniform(0.3, 0.65)
    tail, tip = rng.uniform(0.3, 0.45), root - sweep
    stations = np.array([1, 0.8, root, tip, tip - 0.14, root - 0.45, -0.7, -0.92, -1, -0.95])
    span = np.array([0, body, body, 1, 1, body, body * 0.8, tail, tail, 0])
    u, v = _frame(length, width)
    skin = (log_uniform(rng, 0.15, 0.7) + _ridge(v, body)) * mottle(rng, (v.size, u.size), 4, 1.2)
    engine = root - 0.3 * sweep
    parts = [[0.85, 0], [root, 0], [0, 0], [-0.4, 0], [-0.85, 0], [engine, 0.36], [engine, -0.36]]
    return Look(_mirrored(stations, span), skin, _glints(rng, np.array(parts), 2 + length / 8, 0.7))


def _car(rng: Generator, length: float, width: float) -> Look:
    u, v = _frame(length, width)
    body = 0.5 + rng.uniform(0, 2) * _ridge(v - 0.7, 0.4) + rng.uniform(0, 1) * _ridge(np.abs(u) - 0.7, 0.3)
    outline = _mirrored(np.array([-1, -0.85, 0.8, 1]), np.array([0.7, 1, 1, 0.65]))
    glints = _glints(rng, rng.uniform(-0.7, 0.7, (2, 2)), 1.5)
    return Look(outline, body * mottle(rng, body.shape, 8, 0.5), glints)


def _tank(rng: Generator, length: float, width: float) -> Look:
    u, v = _frame(length, width)
    radius = np.hypot(u, v)
    # The wall that faces the radar meets the ground in a bright arc, and the roof's rim lies over it.
    wall = _ridge(radius - 0.9, max(0.12, 1.5 / length)) * (1 + 2 * np.square(u) + u)
    roof = log_uniform(rng, 0.05, 0.5) + rng.uniform(0, 1) * _ridge(np.hypot(u - 0.25, v) - 0.65, 0.1)
    turn = np.linspace(0, 2 * np.pi, 32, endpoint=False)
    glints = _glints(rng, np.array([[0.85, 0], [-0.8, 0]]), 4)
    return Look(
        np.column_stack([np.cos(turn), np.sin(turn)]), (wall + roof) * mottle(rng, wall.shape, 4, 0.5), glints
    )


def _bridge(rng: Generator, length: float, width: float) -> Look:
    u, v = _frame(length, width)
    rails = rng.uniform(0.5, 2.5) * _ridge(np.abs(v) - 0.8, max(0.2, 1.2 / width))
    piers = 1 + rng.uniform(0, 2) * np.cos(u * rng.uniform(10, 30)).clip(0) ** 4
    deck = (log_uniform(rng, 0.15, 1) + rails) * piers
    glints = _glints(rng, rng.uniform(-0.85, 0.85, (3, 2)), 2)
    return Look(_SQUARE, deck * mottle(rng, deck.shape, 5, 0.4), glints)


def _harbor(rng: Generator, length: float, width: float) -> Look:
    """A pier from the shore, with jetties on both sides."""
    jetties, spine = int(rng.integers(3, 7)), rng.uniform(0.25, 0.6)
    edges = np.linspace(-1, 1, 2 * jetties)
    span = np.repeat(np.resize([1, spine], 2 * jetties - 1), 2)
    deck = mottle(rng, sprite_shape(length, width), 3, rng.uniform(0.5, 1)) * np.float32(0.7)
    glints = _glints(rng, rng.uniform(-0.9, 0.9, (6, 2)) * (1, spine), 3)
    return Look(_mirrored(np.repeat(edges, 2)[1:-1], span), deck, glints)


@dataclass(frozen=True)
class Kind:
    look: Callable[[Generator, float, float], Look]
    aspects: tuple[float, float]
    lengths: tuple[float, float]
    """The range in pixels in which datasets show it."""
    on_land: bool = False


KINDS = {
    "ship": Kind(_ship, (1.5, 9), (5, 250)),
    "aircraft": Kind(_aircraft, (1.05, 1.35), (20, 100), on_land=True),
    "car": Kind(_car, (1.8, 2.8), (8, 40), on_land=True),
    "tank": Kind(_tank, (1, 1), (8, 64), on_land=True),
    "bridge": Kind(_bridge, (3, 9), (14, 200), on_land=True),
    "harbor": Kind(_harbor, (1.8, 4.5), (28, 200)),
}
