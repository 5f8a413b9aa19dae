import numpy as np
import pytest

from rsar_builder.drawing import chip_window, draw_window, gallery
from rsar_builder.images.scene import DecodedScene


def test_a_drawn_box_is_centred_on_the_pixels_it_encloses():
    pixels = np.zeros((60, 90), np.uint8)
    pixels[20:30, 40:70] = 100
    window = chip_window([38, 15, 70, 30], pixels=192)
    picture = draw_window(DecodedScene(pixels), window, [([55, 25, 30, 10, 0], (0, 0, 255))]).astype(float)
    target, outline = draw_window(DecodedScene(pixels), window)[..., 0], picture[..., 2] - picture[..., 0]
    for axis in np.indices(target.shape):
        assert np.average(axis, weights=outline) == pytest.approx(np.average(axis, weights=target), abs=0.3)
    assert np.ptp(np.nonzero(outline > 128), axis=1).tolist() == pytest.approx([40, 120], abs=1)


def test_a_gallery_fills_rows_from_the_left():
    sheet = gallery([np.full((2, 3, 3), level, np.uint8) for level in (100, 150, 200)], columns=2, gap=1)
    assert sheet.shape == (5, 7, 3)
    assert [sheet[0, 0, 0], sheet[0, 4, 0], sheet[3, 0, 0]] == [100, 150, 200]
