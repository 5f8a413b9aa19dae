import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from rsar_builder.duplicates.matches import Match, compose, invert, orient

orientations = st.integers(0, 7)
PIXELS = np.arange(15).reshape(3, 5)


def test_the_orientations_are_numpys_flips_and_turns():
    assert orient(PIXELS, 1).tolist() == np.fliplr(PIXELS).tolist()
    assert orient(PIXELS, 5).tolist() == np.rot90(PIXELS, -1).tolist()


@given(orientations, orientations)
def test_composing_does_one_after_the_other(earlier, later):
    assert orient(PIXELS, compose(earlier, later)).tolist() == orient(orient(PIXELS, earlier), later).tolist()
    assert orient(orient(PIXELS, earlier), invert(earlier)).tolist() == PIXELS.tolist()


@given(orientations, st.integers(0, 4), st.integers(0, 2))
def test_a_point_follows_its_pixel_there_and_back(orientation, x, y):
    first = orient(PIXELS, orientation)
    match = Match(0, 1, "outline", orientation, (0, 0, *first.shape[::-1]), (0, 0, 5, 3))
    point = match.points_in_first(np.array([x + 0.5, y + 0.5]))
    assert first[int(point[1]), int(point[0])] == PIXELS[y, x]
    np.testing.assert_allclose(match.reversed().points_in_first(point), (x + 0.5, y + 0.5))
