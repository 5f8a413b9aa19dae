"""Where objects lie: at sea, moored, parked in rows, across a river or out from the shore."""

import math
from dataclasses import dataclass, field

import cv2
import numpy as np
from numpy.random import Generator

from rsar_builder.geometry.boxes import Floats, corners, turn
from rsar_builder.simulation.noise import Power, log_uniform
from rsar_builder.simulation.sensor import Sensor
from rsar_builder.simulation.targets import KINDS
from rsar_builder.simulation.terrain import Coast, add_quay, fill_box

_TRIES = 6  # places tried for a group before the scene goes without it
_CUT_KEPT = 0.35  # of the places that cross the image's edge, which are too common in a small scene


@dataclass(frozen=True)
class Placed:
    name: str
    box: Floats
    """(cx, cy, length, width, heading): the heading points at the bow, so it spans a full turn."""
    under_way: bool = False


@dataclass
class Layout:
    """Places groups of objects so that none overlap, and draws the ground that they need into `power`."""

    rng: Generator
    power: Power
    sensor: Sensor
    coast: Coast | None
    lengths: tuple[float, float]
    placed: list[Placed] = field(default_factory=list)
    _taken: list[Floats] = field(default_factory=list)

    def add_group(self, name: str, count: int, length: float) -> None:
        before = len(self.placed)
        for _ in range(_TRIES):
            if name == "ship" and (self.coast is None or self.rng.random() < 0.2):
                self._at_sea(count, length)
            elif name == "ship":
                self._moored(count, length)
            elif name == "harbor":
                self._piers(count, length)
            elif name == "bridge":
                self._bridges(count, length)
            else:
                self._parked(name, count, length)
            if len(self.placed) > before:
                return

    def _size(self, name: str, typical: float, spread: float) -> tuple[float, float]:
        length = float(np.clip(typical * self.rng.lognormal(0, spread), *self.lengths))
        low, high = KINDS[name].aspects
        # Few pixels and a wide beam go together: the radar's blur adds as much to width as to length.
        aspect = float(np.clip(1.05 * length**0.38 * self.rng.lognormal(0, 0.3), low, high))
        aspect = aspect if name == "ship" else self.rng.uniform(low, high)
        narrowest = 2 * self.sensor.bloom(self.sensor.target) + 0.5
        return length, min(max(length / aspect, narrowest), length / low)

    def _anywhere(self) -> Floats:
        return self.rng.uniform(0, self.power.shape[::-1])

    def _on_shore(self) -> tuple[Coast, float]:
        assert self.coast is not None
        return self.coast, self.rng.uniform(-0.45, 0.45) * max(self.power.shape)

    def _is_free(self, box: Floats, on_land: bool | None) -> bool:
        rows, columns = self.power.shape
        if not (1 < box[0] < columns - 1 and 1 < box[1] < rows - 1):
            return False
        points = corners(box)[0]
        if (points.min() < 0 or (points > (columns, rows)).any()) and self.rng.random() > _CUT_KEPT:
            return False
        if self.coast and on_land is not None:
            inland = self.coast.inland(*points.T)
            if inland.min() < 0 if on_land else inland.max() > 0:
                return False
        return not any(
            cv2.intersectConvexConvex(points.astype(np.float32), other.astype(np.float32))[0] > 0.1 * box[3]
            for other in self._taken
        )

    def _place(self, name: str, box: list[float], on_land: bool | None, under_way: bool = False) -> bool:
        row = np.array(box)
        free = self._is_free(row, on_land)
        if free:
            self.placed.append(Placed(name, row, under_way))
            self._taken.append(corners(row)[0])
        return free

    def _either_way(self, heading: float, spread: float) -> float:
        return float(heading + self.rng.normal(0, spread) + math.pi * self.rng.integers(2))

    def _at_sea(self, count: int, typical: float) -> None:
        if count > 1 and self.rng.random() < 0.12:
            self._abreast(self._anywhere(), self.rng.uniform(0, 2 * math.pi), count, typical)
            return
        for _ in range(count):
            box = [*self._anywhere(), *self._size("ship", typical, 0.3), self.rng.uniform(0, 2 * math.pi)]
            self._place("ship", box, on_land=False, under_way=self.rng.random() < 0.4)

    def _abreast(self, start: Floats, heading: float, count: int, typical: float) -> None:
        """Ships side by side, from `start` outwards on the anticlockwise side of `heading`."""
        out = 0.0
        for _ in range(count):
            length, width = self._size("ship", typical, 0.12)
            out += width * self.rng.uniform(0.03, 0.25)
            centre = start + turn(np.array([self.rng.normal(0, 0.08) * length, -out - width / 2]), heading)
            self._place("ship", [*centre, length, width, self._either_way(heading, 0.012)], on_land=None)
            out += width

    def _moored(self, count: int, typical: float) -> None:
        coast, along = self._on_shore()
        if self.rng.random() < 0.6:
            while count > 0:
                abreast = int(self.rng.integers(1, count + 1))
                self._abreast(coast.place(along, 0), coast.angle, abreast, typical)
                along += typical * self.rng.uniform(1.15, 1.6)
                count -= abreast
            return
        reach, width = typical * self.rng.uniform(1.3, 2), typical * self.rng.uniform(0.05, 0.25)
        pier = [*coast.place(along, -reach / 2), reach, width, coast.angle + math.pi / 2]
        if self._is_free(np.array(pier), None):
            add_quay(self.rng, self.power, self.sensor, pier)
            self._taken.append(corners(pier)[0])
            for side, ships in ((1, (count + 1) // 2), (-1, count // 2)):
                berth = coast.place(along + side * width / 2, -0.6 * reach)
                self._abreast(berth, coast.angle + side * math.pi / 2, ships, typical)

    def _piers(self, count: int, typical: float) -> None:
        coast, along = self._on_shore()
        heading = coast.angle - math.pi / 2 + self.rng.normal(0, 0.2)
        for _ in range(count):
            length, width = self._size("harbor", typical, 0.15)
            centre = coast.place(along, 0) + turn(np.array([length / 2, 0]), heading)
            self._place("harbor", [*centre, length, width, heading], on_land=None)
            along -= math.copysign(width * self.rng.uniform(1.5, 2.5), math.sin(3 * heading))

    def _bridges(self, count: int, typical: float) -> None:
        centre, flow = self._anywhere(), self.rng.uniform(0, math.pi)
        before = len(self.placed)
        for step in range(count):
            length, width = self._size("bridge", typical, 0.06)
            offset = turn(np.array([(step - count // 2) * typical * self.rng.uniform(0.7, 1), 0]), flow)
            heading = self._either_way(flow + math.pi / 2, 0.15)
            self._place("bridge", [*(centre + offset), length, width, heading], on_land=True)
        if len(self.placed) > before:
            river = [*centre, 3 * max(self.power.shape), 0.85 * typical, flow]
            fill_box(self.power, river, self.sensor.sea)
            self._taken.append(corners(river)[0])

    def _parked(self, name: str, count: int, typical: float) -> None:
        """A row of cars, aircraft or tanks on a dark apron."""
        centre, row = self._anywhere(), self.rng.uniform(0, 2 * math.pi)
        slant = self.rng.choice([0, 0, 0.5])
        apron = self.sensor.sea * log_uniform(self.rng, 0.7, 2)
        for _ in range(count):
            length, width = self._size(name, typical, 0.08)
            heading = 0.0 if name == "tank" else row + math.pi / 2 + slant + self.rng.normal(0, 0.05)
            if self._place(name, [*centre, length, width, heading], on_land=True):
                fill_box(self.power, [*centre, 1.6 * length, 1.8 * width, heading], apron)
            spacing = self.rng.uniform(1.45, 1.7) if name == "tank" else self.rng.uniform(1.25, 1.9)
            centre = centre + turn(np.array([spacing * width, 0]), row)
