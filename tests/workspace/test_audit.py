import numpy as np
import pytest

from rsar_builder.workspace.audit import mean_interval, read_estimate, share_interval


def test_there_is_no_estimate_without_an_audit(workspace):
    assert read_estimate(workspace) is None


@pytest.mark.parametrize("size", [30, 100])
def test_the_interval_covers_the_mean_of_skewed_ious_in_95_of_100_draws(size):
    intervals = map(mean_interval, np.random.default_rng(0).beta(6, 1.2, (1500, size)))
    assert np.mean([each.low <= 6 / 7.2 <= each.high for each in intervals]) == pytest.approx(0.95, abs=0.015)


def test_without_skew_it_is_students_interval():
    interval = mean_interval(np.array([0.6, 0.7, 0.8]))
    assert (interval.low, interval.high) == pytest.approx((0.7 - 0.2484, 0.7 + 0.2484), abs=1e-4)


def test_a_share_has_wilsons_interval():
    interval = share_interval([True] * 81 + [False] * 182)
    assert (interval.low, interval.high) == pytest.approx((0.2553, 0.3662), abs=1e-4)
