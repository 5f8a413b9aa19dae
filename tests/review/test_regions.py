import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rsar_builder.geometry.overlap import paired_iou
from rsar_builder.review.regions import from_value, to_value

SIZES = st.tuples(st.integers(50, 2000), st.integers(50, 2000))
BOXES = st.tuples(*[st.floats(-100, 2000)] * 2, *[st.floats(1, 500)] * 2, st.floats(-7, 7))


def test_a_box_is_written_as_the_real_editor_holds_it():
    value = to_value(np.array([400, 200, 200, 60, math.radians(30)]), (800, 400))
    seen = {"x": 41.04968, "y": 31.00481, "width": 25, "height": 15, "rotation": 30}
    assert value == pytest.approx(seen, abs=1e-5)


@given(BOXES, SIZES)
def test_any_box_comes_back_as_the_same_rectangle(box, size):
    back = from_value(to_value(np.array(box), size), size)
    assert paired_iou(back, box)[0] == pytest.approx(1, abs=1e-6)
    assert back[2] >= back[3]


def test_a_box_dragged_inside_out_keeps_its_place():
    box = from_value({"x": 50, "y": 50, "width": -20, "height": 10}, (100, 100))
    assert box == pytest.approx([40, 55, 20, 10, 0])
