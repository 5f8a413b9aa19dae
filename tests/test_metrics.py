import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linear_sum_assignment

from rsar_builder.geometry.boxes import corners
from rsar_builder.geometry.overlap import iou_table
from rsar_builder.metrics import Boxes, Overlaps


def row_of(*xs, image=0, classes="ship", **columns):
    """Upright 10 × 4 boxes. Two that lie d apart have an IoU of (10 − d) / (10 + d)."""
    return Boxes.of(image, corners([[x, 0, 10, 4, 0] for x in xs]), classes, **columns)


def ap50(truth, labels):
    return {name: value[0] for name, value in Overlaps(truth, labels).average_precision([0.5]).items()}


def test_quality_counts_a_box_with_no_label_as_zero():
    quality = Overlaps(row_of(0, 100, 200, 300), row_of(202, 0, 105)).pair_up().quality()
    assert quality.mean_iou == pytest.approx((1 + 5 / 15 + 8 / 12 + 0) / 4)
    assert (quality.boxes, quality.iou_50, quality.iou_75) == (4, 0.5, 0.25)


def test_boxes_pair_up_only_within_their_image():
    pairing = Overlaps(row_of(0, 0, image=[0, 1]), row_of(0, 0, image=[1, 2])).pair_up()
    assert pairing.partner.tolist() == [-1, 0]


def test_angle_error_wraps_at_the_boundary():
    truth, labels = (Boxes.of(0, corners([0, 0, 20, 4, np.radians(turn)]), "ship") for turn in (88, -87))
    assert Overlaps(truth, labels).pair_up().angle_error == pytest.approx([5])


@given(st.integers(0, 10**6), st.integers(0, 25), st.integers(0, 25))
def test_pairing_finds_the_most_iou_that_any_assignment_has(seed, true_count, label_count):
    rng = np.random.default_rng(seed)
    boxes = [rng.uniform((0, 0, 8, 2, -2), (40, 40, 30, 8, 2), (n, 5)) for n in (true_count, label_count)]
    images = [rng.integers(0, 3, len(each)) for each in boxes]
    table = iou_table(*boxes) * (images[0][:, None] == images[1])
    sets = [Boxes.of(image, corners(each), "ship") for image, each in zip(images, boxes, strict=True)]
    pairing = Overlaps(*sets).pair_up()
    assert pairing.iou.sum() == pytest.approx(table[linear_sum_assignment(table, maximize=True)].sum())
    partners = pairing.partner[pairing.partner >= 0]
    assert len(set(partners)) == len(partners)
    assert len(partners) == np.minimum(*(np.bincount(image, minlength=3) for image in images)).sum()


def test_average_precision_of_a_worked_example():
    # Right, wrong, right, a repeat: precision is 1 up to recall 1/4 and 2/3 up to recall 2/4.
    labels = row_of(0, 50, 100, 1, confidence=[0.9, 0.8, 0.7, 0.6])
    assert ap50(row_of(0, 100, 200, 300), labels) == {"ship": pytest.approx((3 * 1 + 3 * 2 / 3) / 11)}


def test_difficult_boxes_and_the_labels_on_them_count_for_nothing():
    truth = row_of(0, 100, 200, difficult=[True, False, True])
    assert ap50(truth, row_of(0, 100, confidence=[0.9, 0.1])) == {"ship": 1}


def test_a_label_of_the_wrong_class_is_a_miss():
    truth = row_of(0, 100, classes=["ship", "car"])
    assert ap50(truth, row_of(0, 100, classes="car", confidence=[0.9, 0.1])) == {"car": 0.5, "ship": 0}


def test_the_order_of_equally_confident_labels_does_not_matter():
    assert ap50(row_of(0), row_of(0, 50)) == ap50(row_of(0), row_of(50, 0)) == {"ship": 0.5}


def test_a_label_counts_at_thresholds_up_to_its_iou():
    precision = Overlaps(row_of(0), row_of(2)).average_precision()["ship"]
    assert precision.tolist() == [1, 1, 1, 1, 0, 0, 0, 0, 0, 0]
