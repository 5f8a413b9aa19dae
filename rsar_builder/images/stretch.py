"""The one stretch from radar values to 8-bit grey.

It works on decibels and is fitted to their quantiles. Amplitude, power and dB differ there by a factor
and calibration by an offset, so all of them give the same picture and need not be told apart.
"""

from collections.abc import Container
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
_ZERO_FILL = 10  # 0 is no-data where it is this many times as common as 1 and −1 together


def fit_stretch(
    sample: NDArray[Any], nodata: float | None, bands: tuple[int, ...], corners: Container[float] = ()
) -> Stretch:
    """The stretch for a scene, from a sample (bands, ...) of its values and those in its corners."""
    stretch = Stretch(0.0, 1.0, bands=bands, fills=_find_fills(sample[_is_valid(sample, nodata)], corners))
    is_valid = _is_valid(sample, nodata, stretch.fills)
    valid = sample[is_valid]
    if sample.dtype.kind in "if" and valid.size:
        negative = (valid < 0).mean()
        if len(bands) % 2 == 0 and _are_complex_pairs(np.where(is_valid, sample, 0)):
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


def _find_fills(values: NDArray[Any], corners: Container[float]) -> tuple[float, ...]:
    """The ends of the values' range that lie far from all the rest, and a 0 that is far too common."""
    if values.dtype.kind == "c" or not values.size:
        return ()
    fills = []
    lowest, highest = float(values.min()), float(values.max())
    if lowest < 0 and (values == 0).sum() > _ZERO_FILL * ((np.abs(values) == 1).sum() + 1):
        fills.append(0.0)
    # A bright target may stand alone too, but it does not lie where a scene's margin does.
    in_margin = highest in corners
    if (lowest < 0 or in_margin) and (rest := values[(values > lowest) & (values < highest)]).size:
        least, middle, most = float(rest.min()), float(np.median(rest)), float(rest.max())
        if lowest < 0 and least - lowest > middle - least:
            fills.append(lowest)
        if in_margin and highest - most > most - middle:
            fills.append(highest)
    return tuple(fills)


def _is_valid(values: NDArray[Any], nodata: float | None, fills: tuple[float, ...] = ()) -> NDArray[np.bool_]:
    valid = np.isfinite(values) if nodata is None else np.isfinite(values) & (values != nodata)
    for fill in (*fills, *_FILL_VALUES) if values.dtype.kind in "if" else fills:
        valid &= values != fill
    if values.dtype.kind == "f":
        valid &= (values != 0) & (np.abs(values) < _HUGE)
    return np.asarray(valid)


def _are_complex_pairs(sample: NDArray[Any]) -> bool:
    """I and Q are centred on zero and uncorrelated; two polarisations in dB rise and fall together.

    No-data is 0 in `sample`, and has no say.
    """
    signs = np.sign(sample.reshape(len(sample), -1))
    first, second = signs[::2], signs[1::2]
    return all(abs(each.sum()) < 0.1 * np.count_nonzero(each) for each in (*signs, *(first * second)))


def _levels(values: NDArray[Any], nodata: float | None, stretch: Stretch) -> NDArray[np.float32]:
    """Each pixel's mean decibels over the bands that have a value there; NaN where none has."""
    valid = _is_valid(values, nodata, stretch.fills)
    with np.errstate(all="ignore"):
        if stretch.values == "iq":
            parts = np.where(valid, values, 0).astype(np.float32)
            values, valid = np.hypot(parts[::2], parts[1::2]), valid[::2] | valid[1::2]
        levels = (np.abs(values) if values.dtype.kind == "c" else values).astype(np.float32)
        if stretch.values != "decibels":
            levels = 20 * np.log10(levels)
        valid &= np.isfinite(levels)
        return np.asarray(np.where(valid, levels, 0).sum(0) / valid.sum(0, dtype=np.float32), np.float32)
