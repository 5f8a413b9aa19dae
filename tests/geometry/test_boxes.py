import math

import cv2
import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

from rsar_builder.geometry.boxes import (
    corners,
    envelope,
    from_corners,
    from_horizontal,
    is_axis_aligned,
    normalise,
    wrap,
)
from rsar_builder.geometry.overlap import iou_table, match, paired_iou
from rsar_builder.geometry.window import Window

places, sides, angles = st.floats(-500, 5000), st.floats(1, 400), st.floats(-10, 10)
boxes = st.tuples(places, places, sides, sides, angles)
points = st.tuples(st.integers(0, 200), st.integers(0, 200))


def test_a_positive_angle_turns_the_long_side_clockwise_on_screen():
    np.testing.assert_allclose(
        corners([10, 20, 10, 5, math.atan2(3, 4)])[0], [[7.5, 15], [15.5, 21], [12.5, 25], [4.5, 19]]
    )


@given(boxes)
def test_corners_agree_with_opencv(box):
    expected = cv2.boxPoints((box[:2], box[2:4], math.degrees(box[4])))
    np.testing.assert_allclose(corners(box)[0], np.roll(expected, -1, 0), atol=1e-2)


@given(boxes)
def test_normalising_keeps_the_rectangle_and_meets_the_convention(box):
    ((_, _, w, h, angle),) = normal = normalise(box)
    assert w >= h
    assert -math.pi / 2 <= angle < math.pi / 2
    assert shapely.hausdorff_distance(*shapely.polygons([corners(box)[0], corners(normal)[0]])) < 1e-6


def test_an_angle_just_below_the_range_does_not_wrap_onto_its_open_end():
    assert wrap(np.nextafter(-math.pi / 2, -2)) < math.pi / 2


@given(boxes, st.permutations(range(4)))
def test_corners_in_any_order_give_the_box_back(box, order):
    again = from_corners(corners(box)[:, order])
    assert shapely.hausdorff_distance(*shapely.polygons([corners(box)[0], corners(again)[0]])) < 1e-6


@given(st.lists(points, min_size=4, max_size=4))
def test_four_points_get_the_smallest_rectangle(quadrilateral):
    smallest = shapely.oriented_envelope(shapely.MultiPoint(quadrilateral)).area
    assert from_corners(quadrilateral)[0, 2:4].prod() == pytest.approx(smallest, abs=1e-6)


@given(boxes)
def test_the_envelope_is_the_polygons_bounds(box):
    np.testing.assert_allclose(envelope(box)[0], shapely.Polygon(corners(box)[0]).bounds)


def test_a_tall_horizontal_box_becomes_an_upright_rotated_one():
    box = from_horizontal([1, 2, 5, 12])
    np.testing.assert_allclose(box, [[3, 7, 10, 4, -math.pi / 2]])
    assert is_axis_aligned([*box, [0, 0, 100, 10, 0.01]]).tolist() == [True, False]


def test_a_square_and_its_eighth_turn_overlap_in_an_octagon():
    assert paired_iou([0, 0, 2, 2, 0], [0, 0, 2, 2, math.pi / 4]) == pytest.approx(1 / math.sqrt(2))


def test_matching_maximises_the_total_and_leaves_strangers_unpaired():
    first = from_horizontal([[0, 0, 10, 10], [4, 0, 14, 10], [90, 90, 95, 95]])
    second = from_horizontal([[3, 0, 13, 10], [-4, 0, 6, 10], [50, 50, 55, 55]])
    rows, columns, iou = match(first, second)
    assert (rows.tolist(), columns.tolist()) == ([0, 1], [1, 0])
    np.testing.assert_allclose(iou, [6 / 14, 9 / 11])
    assert iou_table(np.empty((0, 5)), second).shape == (0, 3)


@given(boxes, places, places, st.floats(0.05, 20))
def test_a_window_moves_a_box_as_it_moves_its_corners_and_back(box, x, y, zoom):
    window, box = Window(x, y, 100, 50, zoom), normalise(box)
    inside = window.boxes_in_window(box)
    np.testing.assert_allclose(corners(inside), window.points_in_window(corners(box)), atol=1e-6)
    np.testing.assert_allclose(corners(window.boxes_in_image(inside)), corners(box), atol=1e-6)
