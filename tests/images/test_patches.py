import math

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rsar_builder.images.info import ImageFile
from rsar_builder.images.patches import cut_patches, find_patches, open_patched, remove_packs, write_pack
from rsar_builder.images.scene import DecodedScene
from rsar_builder.labelling.chip.chips import cut_scene

NOISE = np.random.default_rng(0).integers(0, 256, (700, 900), np.uint8)
BOX = (100, 120, 130, 140)

boxes = st.builds(
    lambda x, y, width, height: (x, y, x + width, y + height),
    st.floats(-20, 899),
    st.floats(-20, 699),
    st.floats(21, 70),
    st.floats(21, 70),
)


def packed(folder, horizontal):
    write_pack(folder, {"a" * 64: cut_patches(NOISE.T, [BOX]), "b" * 64: cut_patches(NOISE, horizontal)})
    return ImageFile(folder / "image.png", 900, 700, ".png", patches=find_patches(folder)["b" * 64])


@given(st.lists(boxes, min_size=1, max_size=4))
def test_chips_from_patches_are_the_images_own_and_need_no_image(tmp_path_factory, horizontal):
    with open_patched(packed(tmp_path_factory.mktemp("patches"), horizontal)) as scene:
        chips = cut_scene(scene, np.array(horizontal))
    np.testing.assert_array_equal(chips, cut_scene(DecodedScene(NOISE), np.array(horizontal)))


def test_what_no_patch_shows_comes_from_the_image(tmp_path):
    file = packed(tmp_path, [BOX])
    cv2.imwrite(str(file.path), NOISE)
    with open_patched(file) as scene:
        np.testing.assert_array_equal(scene.read(110, 120, 400, 300, (290, 180)), NOISE[120:300, 110:400])


@pytest.mark.parametrize(
    "box", [(0, 0, 400, 400), (math.nan, 0, 9, 9), (0, 0, math.inf, 9), (5000, 0, 5010, 9), (3, 3, 3, 3)]
)
def test_a_large_or_broken_box_gives_no_patch(box):
    assert cut_patches(NOISE, [box]) == b""


@pytest.mark.parametrize("kept", [0, 20, 200, -1])
def test_a_pack_that_was_cut_short_is_passed_over_and_removed(tmp_path, kept):
    pack = packed(tmp_path, [BOX]).patches.pack
    pack.write_bytes(pack.read_bytes()[:kept])
    assert find_patches(tmp_path) == {}
    remove_packs(tmp_path, {"b" * 64})
    assert not pack.exists()
