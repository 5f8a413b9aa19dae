"""The radar and its processing: from backscatter to the 8-bit picture that a dataset publishes."""

import math
from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from scipy.special import ndtri

from rsar_builder.simulation.noise import Power, log_uniform

_SIDELOBE_REACH = 14  # lobes on each side of a bright point
_GLINT = 3.0  # times the targets' power, above which a pixel throws sidelobes


@dataclass(frozen=True)
class Sensor:
    blur: tuple[float, float]
    """Standard deviation of a point's power along x and y, in pixels."""
    looks: float
    sea: float
    """The power of calm water."""
    target: float
    """The power of a typical hull: above 1 it saturates."""
    sidelobes: tuple[float, float]
    """Their strength along x and y."""
    azimuth_axis: int
    """0 where the satellite flies along x, 1 along y. Moving targets smear that way."""
    gamma: float
    black: float
    jpeg_quality: int | None

    @classmethod
    def draw(cls, rng: Generator, length: float) -> Self:
        """Any sensor under which objects `length` pixels long can be made out."""
        blur = rng.uniform(0.4, float(np.clip(length / 17, 0.45, 1.3)))
        stretch = math.exp(rng.normal(0.05, 0.16))
        # A coarse cell gathers many scatterers and saturates; a fine one shows them apart.
        gathering = float(np.clip(30 * blur / length, 0.45, 1.2))
        target = log_uniform(rng, 0.4, 2.6 * gathering)
        sea = min(log_uniform(rng, 0.025, 0.45), target / rng.uniform(2.8, 4.5))
        sidelobes = log_uniform(rng, 0.001, 0.05)
        return cls(
            blur=(blur / stretch, blur * stretch),
            looks=float(rng.choice([1, 1, 1, 1, 2, 5]) * (1 if sea < 0.2 else rng.uniform(1, 6))),
            sea=sea**2,
            target=target**2,
            sidelobes=(sidelobes * log_uniform(rng, 0.2, 2), sidelobes * log_uniform(rng, 0.2, 2)),
            azimuth_axis=int(rng.random() < 0.75),
            gamma=log_uniform(rng, 0.75, 1.35),
            black=sea * rng.uniform(0, 0.8) * (rng.random() < 0.3),
            jpeg_quality=int(rng.integers(55, 96)) if rng.random() < 0.6 else None,
        )

    def bloom(self, power: float) -> float:
        """How many pixels beyond its physical edge an object of this power appears to reach."""
        half_grey = 0.12 / max(power, 1)
        return float(-ndtri(half_grey) * math.sqrt(self.blur[0] * self.blur[1]))

    def image(self, rng: Generator, power: Power) -> NDArray[np.uint8]:
        # Speckle: every pixel returns a wave of random phase, and the waves in one resolution cell interfere.
        waves = rng.standard_normal((*power.shape, 2), np.float32)
        waves *= np.sqrt(power / 2)[..., None]
        across, down = (_gaussian(sigma) for sigma in self.blur)
        focused = np.square(cv2.sepFilter2D(waves, -1, np.sqrt(across), np.sqrt(down)))
        expected = cv2.sepFilter2D(power, -1, across, down)
        # Blending one look with its mean gives the contrast of many, at the cost of one.
        share = 1 / math.sqrt(self.looks)
        seen = share * (focused[..., 0] + focused[..., 1]) + (1 - share) * expected
        glints = np.maximum(seen - _GLINT * self.target, 0)
        seen += cv2.filter2D(glints, -1, self.sidelobes[0] * _sidelobes(self.blur[0])[None])
        seen += cv2.filter2D(glints, -1, self.sidelobes[1] * _sidelobes(self.blur[1])[:, None])
        amplitude = (cv2.sqrt(np.maximum(seen, 0)) - self.black) / (1 - self.black)
        pixels = cv2.convertScaleAbs(cv2.pow(amplitude.clip(0, 1), self.gamma), alpha=255)
        if self.jpeg_quality:
            _, encoded = cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, self.jpeg_quality])
            return np.asarray(cv2.imdecode(encoded, cv2.IMREAD_GRAYSCALE), np.uint8)
        return np.asarray(pixels, np.uint8)


def _gaussian(sigma: float) -> Power:
    return np.asarray(cv2.getGaussianKernel(2 * math.ceil(4 * sigma) + 1, sigma), np.float32)


def _sidelobes(sigma: float) -> Power:
    """A sinc² without its main lobe, in a form that stays smooth where the lobes are under two pixels."""
    period = 2.8 * sigma
    reach = math.ceil(_SIDELOBE_REACH * period)
    lobes = np.abs(np.arange(-reach, reach + 1)) / period
    ripple = 1 - np.cos(2 * np.pi * lobes) * np.clip(period - 2, 0, 0.9)
    return np.asarray(ripple * (1 - lobes / (_SIDELOBE_REACH + 1)) / (1 + lobes) ** 1.3 / period, np.float32)
