from itertools import combinations

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rsar_builder.duplicates import find_leaks, fingerprint
from rsar_builder.duplicates.fingerprints import Fingerprints
from rsar_builder.duplicates.matches import orient
from rsar_builder.images.info import ImageFile


def sea(seed, width=300, height=200):
    return (40 * np.sqrt(np.random.default_rng(seed).gamma(4, 1 / 4, (height, width)))).astype(np.uint8)


@pytest.fixture
def leaks(tmp_path):
    """Saves images as JPEGs, each in a split of its own, and finds the leaks."""

    def find(*images):
        files = [ImageFile(tmp_path / f"{n}.jpg", *each.shape[::-1], ".jpg") for n, each in enumerate(images)]
        for file, pixels in zip(files, images, strict=True):
            cv2.imwrite(str(file.path), np.ascontiguousarray(pixels), [cv2.IMWRITE_JPEG_QUALITY, 85])
        return find_leaks(files, [file.path.stem for file in files])

    return find


@given(st.integers(1, 70), st.integers(1, 70))
def test_an_image_of_any_size_has_a_fingerprint(width, height):
    parsed = Fingerprints.parse([fingerprint(sea(0, width, height))])
    assert parsed.sizes.tolist() == [[width, height]]
    assert (parsed.places < (width, height)).all()


@pytest.mark.parametrize("orientation", range(8))
def test_a_resized_copy_is_found_in_each_orientation(leaks, orientation):
    copy = cv2.resize(sea(0), (210, 150), interpolation=cv2.INTER_AREA)
    (leak,) = leaks(orient(copy, orientation), sea(1), sea(0))
    assert (leak.first, leak.second, leak.kind, leak.orientation) == (0, 2, "copy", orientation)


def test_an_overlap_is_placed_to_the_pixel_though_the_tiles_are_stretched_differently(leaks):
    scene = sea(0, 500, 400)
    (leak,) = leaks(scene[:250, :300], (255 * (scene[103:, 171:] / 255) ** 0.6).astype(np.uint8))
    assert (leak.kind, leak.first_box, leak.second_box) == ("overlap", (171, 103, 300, 250), (0, 0, 129, 147))


def test_every_pair_is_found_among_many_crops_of_one_spot(leaks):
    scene = sea(0, 400, 300)
    found = leaks(*(scene[3 * n : 3 * n + 200, 5 * n : 5 * n + 260] for n in range(20)))
    assert [(leak.first, leak.second) for leak in found] == list(combinations(range(20), 2))


def test_a_shared_watermark_or_margin_or_blankness_is_no_leak(leaks):
    images = [sea(seed) for seed in range(3)]
    for pixels in images:
        pixels[20:90, 20:120] = 2 * sea(9, 100, 70)
        pixels[:, 200:] = 0
    assert leaks(*images, np.zeros((200, 300), np.uint8), np.zeros((100, 100), np.uint8)) == []


def test_images_larger_than_a_window_are_compared_all_over(leaks):
    scene = sea(0, 2300, 1100)
    other = scene.copy()
    other[1050:1056, 2200:2220] = 220
    found = {(leak.first, leak.second): leak.kind for leak in leaks(scene, np.rot90(scene), other)}
    assert found == {(0, 1): "copy", (0, 2): "overlap"}


def test_no_images_have_no_leaks():
    assert find_leaks([], []) == []
