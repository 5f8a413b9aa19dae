"""The one stretch from radar values to 8-bit grey.

It works on decibels and is fitted to their quantiles. Amplitude, power and dB differ there by a factor
and calibration by an offset, so all of them give the same picture and need not be told apart.
"""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rsar_builder.images.info import Stretch

# Black, the clutter and white. Targets are rare, so white is nearly the brightest value.
_QUANTILES = (0.01, 0.5, 0.99995)
_CLUTTER_GREY = 0.18  # where the median lands: lower hides shadows, higher costs targets their contrast
_GAMMA_RANGE = (0.5, 4.0)
_FILL_VALUES = (-9999, -32768)  # no-data that files often leave undeclared
_HUGE = 1e15  # likewise the ends of the range of floats


def fit_stretch(sample: NDArray[Any], nodata: float | None, bands: tuple[int, ...]) -> Stretch:
    """The stretch for a scene, from a sample (bands, ...) of its values."""
    stretch = Stretch(0.0, 1.0, bands=bands)
    valid = sample[_is_valid(sample, nodata)]
    if sample.dtype.kind in "if" and valid.size:
        negative = (valid < 0).mean()
        if len(bands) == 2 and _is_complex_pair(sample, negative):
            stretch = replace(stretch, values="iq")
        # Removing thermal noise leaves some power just below zero, but never far below.
        elif negative > 0.5 or np.quantile(valid, 0.001) < -1:
            stretch = replace(stretch, values="decibels")
    levels = _levels(sample, nodata, stretch)
    levels = levels[np.isfinite(levels)]
    if not levels.size:
        return stretch
    low, clutter, high = np.quantile(levels, _QUANTILES).tolist()
    if high - low < 1e-3:
        low, high = low - 1, max(float(levels.max()), high + 3)
    share = np.clip((clutter - low) / (high - low), 1e-3, 1 - 1e-3)
    gamma = float(np.clip(np.log(_CLUTTER_GREY) / np.log(share), *_GAMMA_RANGE))
    return replace(stretch, low=round(low, 4), high=round(high, 4), gamma=round(gamma, 4))


def apply_stretch(values: NDArray[Any], nodata: float | None, stretch: Stretch) -> NDArray[np.uint8]:
    """Grey (rows, columns) from the stretch's bands (bands, rows, columns)."""
    if len(values) == 1 and values.dtype == np.uint16 and values.size > 2**16:
        every_value = np.arange(2**16, dtype=np.uint16)[None]
        return np.asarray(apply_stretch(every_value, nodata, stretch)[values[0]])
    share = (_levels(values, nodata, stretch) - stretch.low) / (stretch.high - stretch.low)
    # fmax takes the 0 where the level is NaN.
    return np.asarray(np.rint(255 * np.minimum(np.fmax(share, 0), 1) ** stretch.gamma), np.uint8)


def _is_valid(values: NDArray[Any], nodata: float | None) -> NDArray[np.bool_]:
    valid = np.isfinite(values) if nodata is None else np.isfinite(values) & (values != nodata)
    if values.dtype.kind in "if":
        for fill in _FILL_VALUES:
            valid &= values != fill
    if values.dtype.kind == "f":
        valid &= (values != 0) & (np.abs(values) < _HUGE)
    return np.asarray(valid)


def _is_complex_pair(sample: NDArray[Any], negative: float) -> bool:
    """I and Q are centred on zero and uncorrelated; two polarisations in dB rise and fall together."""
    first, second = np.sign(np.nan_to_num(sample.reshape(2, -1)))
    return bool(0.4 < negative < 0.6 and abs(np.mean(first * second)) < 0.1 and abs(first.mean()) < 0.1)


def _levels(values: NDArray[Any], nodata: float | None, stretch: Stretch) -> NDArray[np.float32]:
    """Each pixel's mean decibels over the bands that have a value there; NaN where none has."""
    valid = _is_valid(values, nodata)
    with np.errstate(all="ignore"):
        if stretch.values == "iq":
            values, valid = np.hypot(*values.astype(np.float32))[None], valid[:1] | valid[1:]
        levels = (np.abs(values) if values.dtype.kind == "c" else values).astype(np.float32)
        if stretch.values != "decibels":
            levels = 20 * np.log10(levels)
        valid &= np.isfinite(levels)
        return np.asarray(np.where(valid, levels, 0).sum(0) / valid.sum(0, dtype=np.float32), np.float32)
