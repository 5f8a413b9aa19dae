from pathlib import Path

import numpy as np
import pytest

pytest.importorskip("mmrotate", reason="needs the environment that `rsar detector install` builds")

import shapely
from hypothesis import given
from hypothesis import strategies as st

from rsar_builder.geometry.boxes import corners
from rsar_builder.geometry.overlap import paired_iou
from rsar_builder.images.info import ImageFile
from rsar_builder.labelling.detector.framing import Framing, mirror, mirror_boxes

framings = st.sampled_from([Framing(800, None), Framing(128, 0.4), Framing(128, 1.7)])
files = st.builds(
    ImageFile, st.just(Path("a.png")), st.integers(8, 3000), st.integers(8, 3000), st.just(".png")
)


@given(framings, files)
def test_tiles_cover_the_image(framing, file):
    covered = shapely.union_all([shapely.box(*tile.bounds) for tile in framing.tiles(file)])
    assert covered.buffer(1e-3).contains(shapely.box(0, 0, file.width, file.height))


@given(framings, files, st.tuples(*[st.floats(0, 0.9)] * 2), st.tuples(*[st.floats(0.01, 1)] * 2))
def test_every_box_is_read_in_a_window_that_holds_it(framing, file, start, share):
    size = np.array([file.width, file.height])
    box = np.r_[start * size, (start + np.subtract(1, start) * share) * size]
    (window,) = framing.around(file, box[None])
    assert shapely.box(*window.bounds).buffer(1e-3).contains(shapely.box(*box))


def test_the_papers_framing_fits_an_ordinary_image_whole_and_tiles_a_scene_unshrunk():
    (whole,) = Framing(800, None).tiles(ImageFile(Path("a.png"), 400, 300, ".png"))
    assert whole.bounds == (0, -50, 400, 350)
    assert {
        tile.zoom for tile in Framing(800, None).tiles(ImageFile(Path("a.tif"), 25_000, 16_000, ".tif"))
    } == {1}


@pytest.mark.parametrize("symmetry", range(8))
def test_boxes_follow_their_pixels_through_each_symmetry(symmetry):
    box = np.array([[21.3, 40.1, 30.0, 9.0, 0.5]])
    y, x = np.mgrid[:64, :64] + 0.5

    def drawn(boxes):
        return shapely.contains_xy(shapely.Polygon(corners(boxes)[0]), x, y)

    moved = mirror_boxes(box, 64, symmetry)
    np.testing.assert_array_equal(drawn(moved), mirror(drawn(box), symmetry))
    assert paired_iou(mirror_boxes(moved, 64, symmetry, back=True), box) == pytest.approx(1)
