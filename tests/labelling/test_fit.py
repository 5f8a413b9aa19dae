import math
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from rsar_builder.geometry.boxes import envelope, from_horizontal, normalise, turn
from rsar_builder.geometry.overlap import paired_iou
from rsar_builder.images.info import ImageFile
from rsar_builder.labelling.correction import learn_correction
from rsar_builder.labelling.engine import Prior, Samples
from rsar_builder.labelling.extents import log_extents
from rsar_builder.labelling.finish import finish
from rsar_builder.labelling.pose import average, to_boxes, to_poses

ships = st.builds(
    lambda w, aspect, angle: normalise([500, 400, w, w / aspect, angle]),
    st.floats(20, 300),
    st.floats(1.5, 8),
    st.floats(-2, 2),
)


def propose(horizontal, prior, spread=(0.04, 0.1, 0.04), q=1.0, is_round=False):
    horizontal, file = np.reshape(horizontal, (1, 4)).astype(float), ImageFile(Path(), 1000, 800, ".png")
    samples = Samples(
        [file],
        np.zeros(1, int),
        horizontal,
        np.array(["ship"]),
        np.array([q]),
        np.zeros(1, bool),
        np.zeros((1, 5)),
    )
    return finish(Prior(normalise(prior), np.array([spread])), samples, np.array([is_round]))


def extents(box, q):
    return (
        log_extents(torch.tensor(box[0, 2:4]).log(), torch.tensor(box[0, 4]), torch.tensor(q)).exp().numpy()
    )


@given(ships)
def test_q_of_one_is_the_envelope_and_two_is_an_ellipses_box(box):
    np.testing.assert_allclose(extents(box, 1.0), np.diff(envelope(box).reshape(2, 2), axis=0)[0], rtol=0.01)
    around = np.linspace(0, 2 * np.pi, 2000)
    ellipse = turn(np.column_stack([np.cos(around), np.sin(around)]) * box[0, 2:4] / 2, box[0, 4])
    np.testing.assert_allclose(extents(box, 2.0), np.ptp(ellipse, axis=0), rtol=0.01)


@given(ships)
def test_a_pose_gives_its_box_back(box):
    horizontal = envelope(box) + np.array([1, 2, 3, 5])
    assert paired_iou(to_boxes(to_poses(box, horizontal), horizontal), box) > 0.9999


@given(st.floats(-3, 3))
def test_views_that_swap_the_sides_or_cross_the_boundary_average_to_the_same_box(angle):
    views = [
        [0, 0, 0, -1, angle - 0.1],
        [0, 0, -1, 0, angle + math.pi / 2],
        [0, 0, 0, -1, angle + 0.1 - math.pi],
    ]
    ((*rest, heading),) = average(torch.tensor([views]))[0].tolist()
    assert rest == pytest.approx([0, 0, 0, -1])
    assert math.sin(heading - angle) == pytest.approx(0, abs=1e-5)


@given(ships, st.floats(-0.1, 0.1))
def test_the_fit_meets_the_envelope_and_mends_a_wrong_length(box, error):
    prior = box * [1, 1, math.exp(error), 1, 1]
    fitted, _ = propose(envelope(box), prior, spread=(0.1, 0.03, 0.005))
    np.testing.assert_allclose(envelope(fitted), envelope(box), atol=0.01 * box[0, 2])
    assert paired_iou(fitted, box) > 0.96


@given(st.floats(0.5, 900), st.floats(0.5, 700), ships, st.sampled_from([1.0, 1.7, 8.0]))
def test_any_box_and_any_prior_give_one_finite_box_of_about_its_size(width, height, prior, q):
    prior[0, :2] = 10 + width / 2, 10 + height / 2
    prior[0, 2:4] *= math.hypot(width, height) / prior[0, 2]
    fitted, expected = propose([10, 10, 10 + width, 10 + height], prior, q=q)
    assert 0 < fitted[0, 3] <= fitted[0, 2] < 2 * math.hypot(width, height)
    assert 0 < expected[0] < 1


@given(
    st.floats(150, 700),
    st.floats(1, 12),
    st.floats(-0.1, 0.1),
    st.floats(0.02, 0.06),
    st.sampled_from([1.0, 1.7]),
    st.booleans(),
)
def test_a_very_thin_box_stays_thin_whatever_stouter_thing_is_seen(length, width, tilt, seen, q, upright):
    sides = np.array([width, length] if upright else [length, width])
    prior = [*(10 + sides / 2), length, seen * length, tilt + upright * math.pi / 2]
    fitted, _ = propose([10, 10, *(10 + sides)], prior, q=q)
    assert (extents(fitted, q) < 1.1 * sides + 1).all()


def test_a_prior_that_disagrees_with_the_box_is_expected_to_be_worse():
    box = np.array([[500, 400, 60, 15, 0.5]])
    assert (
        propose(envelope(box), box + np.array([0, 0, 0, 0, 0.4]))[1] < propose(envelope(box), box)[1] - 0.05
    )


def test_a_doubtful_small_tilt_is_straightened_and_a_clear_one_is_kept():
    box = np.array([[500, 400, 40, 12, 0.02]])
    assert abs(propose(envelope(box), box, spread=(0.04, 0.1, 0.08))[0][0, 4]) < 0.001
    assert propose(envelope(box), box, spread=(0.04, 0.1, 0.005))[0][0, 4] == pytest.approx(0.02, abs=0.002)


def test_a_box_clipped_by_the_edge_grows_past_it():
    box = np.array([[20, 400, 60, 15, 0.5]])
    fitted, _ = propose(envelope(box).clip(0), box, spread=(0.01, 0.02, 0.01))
    assert envelope(fitted)[0, 0] < -5
    assert paired_iou(fitted, box) > 0.85


def test_a_round_object_keeps_its_horizontal_box():
    fitted, _ = propose([100, 100, 130, 128], [115, 114, 22, 21, 0.7], q=2.0, is_round=True)
    np.testing.assert_array_equal(fitted, from_horizontal([100, 100, 130, 128]))


def fleet(count, seed):
    random = np.random.default_rng(seed)
    lengths = random.uniform(20, 100, count)
    return np.column_stack([np.full((count, 2), 300), lengths, lengths / 4, random.uniform(-1.5, 1.5, count)])


def test_a_common_offset_and_margin_are_learnt_from_forty_corrections():
    def as_people_draw(boxes):
        return boxes + np.array([1, -0.7, 2, 2, 0])

    seen, unseen = fleet(40, 0), fleet(100, 1)
    correction = learn_correction(
        seen, np.full(40, 0.8), np.full(40, 1.7), as_people_draw(seen), np.zeros(40, bool)
    )
    moved, _ = correction.apply(unseen, np.full(100, 0.8))
    assert paired_iou(unseen, as_people_draw(unseen)).mean() < 0.85
    assert paired_iou(moved, as_people_draw(unseen)).mean() > 0.95


def test_corrected_headings_lower_the_trust_in_the_rest_and_do_not_resize_them():
    truth = np.tile([300.0, 300, 60, 15, 0.2], (30, 1))
    cos, sin = math.cos(0.3), math.sin(0.3)
    sides = np.linalg.solve([[cos, sin], [sin, cos]], np.diff(envelope(truth[0]).reshape(2, 2), axis=0)[0])
    proposed = np.tile([300, 300, *sides, 0.3], (30, 1))
    correction = learn_correction(proposed, np.full(30, 0.9), np.ones(30), truth, np.zeros(30, bool))
    moved, expected = correction.apply(truth, np.full(30, 0.9))
    assert paired_iou(moved, truth).min() > 0.999
    assert expected.max() < 0.85
