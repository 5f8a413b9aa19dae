"""One simulated scene with its truth, and the horizontal boxes that a source might publish for it."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from rsar_builder.geometry.boxes import Flags, Floats, Names, envelope, normalise, turn
from rsar_builder.simulation import terrain
from rsar_builder.simulation.layout import Layout
from rsar_builder.simulation.noise import Power, log_uniform
from rsar_builder.simulation.paint import paint_object, paint_wake
from rsar_builder.simulation.sensor import Sensor
from rsar_builder.simulation.targets import CLASSES, KINDS

# How far a hand-drawn side strays from the outline: some pixels, and a share of the object's width.
_HAND_PIXELS, _HAND_SHARE = 0.25, 0.03


@dataclass(frozen=True)
class SimulatedScene:
    """A picture with N objects."""

    pixels: NDArray[np.uint8]
    """(rows, columns) grey."""
    boxes: Floats
    """(N, 5): the rotated truth. That of a cut object holds only the part in view."""
    classes: Names
    envelopes: Floats
    """(N, 4): the truth's envelope, clipped to the image."""
    tight: Floats
    """(N, 4): drawn around the object's outline with an unsteady hand, clipped likewise."""
    cut: Flags
    """Whether the image's edge cuts the object."""


def simulate_scene(
    seed: int | Sequence[int],
    size: int | tuple[int, int] = 256,
    shares: Mapping[str, float] | None = None,
    lengths: tuple[float, float] = (5, 250),
    inshore: float = 0.35,
) -> SimulatedScene:
    """The same scene for the same arguments, with at least one object.

    `size` is a side, or width and height. `shares` weighs the classes (default: all six alike), `lengths`
    bounds the objects' long side in pixels, and `inshore` is the share of ship scenes that have a coast.
    """
    rng = np.random.default_rng(seed)
    width, height = (size, size) if isinstance(size, int) else size
    weights = shares or dict.fromkeys(CLASSES, 1.0)
    if unknown := set(weights) - set(CLASSES):
        raise ValueError(f"The simulator has no class {sorted(unknown)}: choose among {CLASSES}.")
    longest = min(lengths[1], 0.9 * min(width, height))
    lengths = min(lengths[0], longest), longest
    chances = np.array(list(weights.values())) / sum(weights.values())
    # Groups of one scene tend to share a class, which leaves the shares as they are on average.
    names = rng.choice(list(weights), rng.integers(1, 3 + width * height // 256**2), p=chances).tolist()
    names = [name if rng.random() < 0.3 else names[0] for name in names]
    while not (layout := _lay_out(rng, (height, width), names, lengths, inshore)).placed:
        pass

    for each in layout.placed:
        if each.under_way and rng.random() < 0.4:
            paint_wake(rng, layout.power, each)
    outlines = [paint_object(rng, layout.power, layout.sensor, each) for each in layout.placed]
    limits = np.array([width, height, width, height])
    cut = np.array([(outline < 0).any() or (outline > limits[:2]).any() for outline in outlines])
    boxes, tight = np.array([each.box for each in layout.placed]), np.empty((len(outlines), 4))
    for row, outline in enumerate(outlines):
        if cut[row]:
            outline = _in_view(outline, width, height)
            boxes[row] = _box_around(outline, boxes[row, 4])
        tight[row] = *outline.min(0), *outline.max(0)
    boxes = normalise(boxes)
    slips = rng.standard_normal(tight.shape).clip(-2, 2) * (_HAND_PIXELS + _HAND_SHARE * boxes[:, 3:4])
    most = np.tile(tight[:, 2:] - tight[:, :2], 2) / 5
    return SimulatedScene(
        pixels=layout.sensor.image(rng, layout.power),
        boxes=boxes,
        classes=np.array([each.name for each in layout.placed], object),
        envelopes=envelope(boxes).clip(0, limits),
        tight=(tight + slips.clip(-most, most)).clip(0, limits),
        cut=cut,
    )


def _lay_out(
    rng: Generator, shape: tuple[int, int], names: list[str], lengths: tuple[float, float], inshore: float
) -> Layout:
    zoom = rng.beta(2.6, 2.8)  # one for the whole scene; datasets hold more small objects than large ones
    typical = {}
    for name in names:
        low, high = np.clip(KINDS[name].lengths, *lengths)
        typical[name] = float(low * (high / low) ** zoom)
    sensor = Sensor.draw(rng, min(typical.values()))
    power = terrain.sea(rng, shape, sensor)
    coast = None
    if set(names) != {"ship"} or rng.random() < inshore:
        coast = _add_coast(rng, power, sensor, names, max(typical.values()))
    layout = Layout(rng, power, sensor, coast, lengths)
    for name in sorted(names, key=lambda name: name != "bridge"):  # a river goes in before what stands by it
        layout.add_group(name, int(rng.integers(1, 6)), typical[name])
    return layout


def _add_coast(rng: Generator, power: Power, sensor: Sensor, names: list[str], scale: float) -> terrain.Coast:
    on_land = [KINDS[name].on_land for name in names]
    side = max(power.shape)
    angle = rng.uniform(0, 2 * math.pi)
    shore = side * (rng.uniform(-1, -0.3) if all(on_land) else rng.uniform(-0.1, 0.25))
    coast = terrain.Coast(np.array(power.shape[::-1]) / 2 + turn(np.array([0, shore]), angle), angle)
    terrain.add_land(rng, power, sensor, coast, scale, built=0.25 if any(on_land) else 1.0)
    if rng.random() < 0.7:
        depth = max(scale * log_uniform(rng, 0.02, 0.25), 1)
        terrain.add_quay(rng, power, sensor, [*coast.place(0, depth / 2), 3 * side, depth, angle])
    return coast


def _in_view(outline: Floats, width: int, height: int) -> Floats:
    frame = np.array([[0, 0], [width, 0], [width, height], [0, height]], np.float32)
    _, part = cv2.intersectConvexConvex(cv2.convexHull(outline.astype(np.float32)), frame)
    return np.asarray(part, float).reshape(-1, 2)


def _box_around(points: Floats, angle: float) -> Floats:
    aligned = turn(points, -angle)
    low, high = aligned.min(0), aligned.max(0)
    return np.array([*turn((low + high) / 2, angle), *(high - low), angle])
