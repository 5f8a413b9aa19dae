"""Random numbers and random fields that the simulator's parts share."""

import math
from typing import TypeAlias

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

Power: TypeAlias = NDArray[np.float32]
"""Backscatter (rows, columns), in units where 1 shows as white."""


def log_uniform(rng: Generator, low: float, high: float) -> float:
    return math.exp(rng.uniform(math.log(low), math.log(high)))


def smooth_noise(rng: Generator, shape: tuple[int, ...], cells: tuple[float, float]) -> Power:
    """A field of about unit spread, with `cells` (down, across) independent patches."""
    coarse = rng.standard_normal((math.ceil(cells[0]), math.ceil(cells[1])), np.float32)
    return np.asarray(cv2.resize(coarse, (shape[1], shape[0]), interpolation=cv2.INTER_CUBIC), np.float32)


def mottle(rng: Generator, shape: tuple[int, ...], grain: float, spread: float) -> Power:
    """A log-normal factor in patches of `grain` pixels."""
    return np.asarray(
        np.exp(spread * smooth_noise(rng, shape, (shape[0] / grain, shape[1] / grain))), np.float32
    )
