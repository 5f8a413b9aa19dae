import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from rsar_builder.geometry.window import Window
from rsar_builder.images.crop import crop
from rsar_builder.images.parallel import map_ahead
from rsar_builder.images.scene import DecodedScene

NOISE = np.random.default_rng(0).integers(0, 256, (60, 90), np.uint8)


def test_a_whole_pixel_window_is_a_slice():
    np.testing.assert_array_equal(crop(DecodedScene(NOISE), Window(7, 11, 30, 20)), NOISE[11:31, 7:37])


def test_beyond_the_image_lies_the_fill():
    expected = np.pad(NOISE, 5, constant_values=9)
    np.testing.assert_array_equal(crop(DecodedScene(NOISE), Window(-5, -5, 100, 70), fill=9), expected)
    assert (crop(DecodedScene(NOISE), Window(500, 0, 4, 4), fill=9) == 9).all()


@given(st.floats(20, 40), st.floats(20, 40), st.floats(0.3, 6))
def test_a_blob_appears_where_the_transform_puts_it(x, y, zoom):
    rows, columns = np.indices((200, 200)) + 0.5
    blob = (255 * np.exp(-((columns - 100.3) ** 2 + (rows - 90.8) ** 2) / 200)).round().astype(np.uint8)
    window = Window(x, y, round(140 * zoom), round(130 * zoom), zoom)
    view = crop(DecodedScene(blob), window).astype(float)
    centre = [(view * (axis + 0.5)).sum() / view.sum() for axis in np.indices(view.shape)[::-1]]
    np.testing.assert_allclose(window.points_in_image(centre), [100.3, 90.8], atol=0.1)


def test_shrinking_averages_speckle_away():
    assert crop(DecodedScene(NOISE), Window(10, 10, 8, 8, 0.2)).std() < NOISE.std() / 3


def test_threads_keep_the_order_and_run_only_a_little_ahead():
    taken = []
    results = map_ahead(lambda n: taken.append(n) or n * n, range(10**6), batch=2)
    assert [next(results) for _ in range(5)] == [0, 1, 4, 9, 16]
    results.close()
    assert len(taken) < 100
