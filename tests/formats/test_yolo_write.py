import numpy as np
import pytest
import shapely
from hypothesis import assume, given
from hypothesis import strategies as st

from rsar_builder.formats.yolo.write import holdable
from rsar_builder.geometry.boxes import envelope, normalise
from rsar_builder.geometry.overlap import polygons

SIZE = np.array([[100.0, 80.0]])


@pytest.mark.parametrize(
    ("box", "expected"),
    [
        ([2, 40, 60, 10, 0.3], [2, 40, 60, 10, 0.3]),  # over the edge, but centred inside
        ([110, 40, 60, 10, 0], [100, 40, 40, 10, 0]),  # it shows from 80, and may reach as far outside
        ([50, 40, 300, 10, 0], [50, 40, 100, 10, 0]),
        ([-3, -4, 50, 10, np.arctan2(4, 3)], [0, 0, 40, 10, np.arctan2(4, 3)]),
    ],
)
def test_worked_examples(box, expected):
    assert holdable(np.array([box], float), SIZE)[0] == pytest.approx(expected, abs=1e-3)


@given(st.floats(-60, 160), st.floats(-60, 140), st.floats(2, 300), st.floats(2, 150), st.floats(-2, 2))
def test_the_result_lies_in_the_box_at_its_angle_and_passes_ultralytics_check(cx, cy, w, h, angle):
    box = normalise([cx, cy, w, h, angle])
    assume(shapely.area(shapely.intersection(polygons(box), shapely.box(0, 0, *SIZE[0])))[0] > 1)
    held = holdable(box, SIZE)
    low, high = envelope(held).reshape(2, 2) / SIZE
    assert min((low + high) / 2) >= -0.01
    assert max(*(low + high) / 2, *(high - low)) <= 1.01
    assert held[0, 4] == box[0, 4]
    assert held[0, 2:4].min() > 0
    assert polygons(box)[0].buffer(0.02).contains(polygons(held)[0])
