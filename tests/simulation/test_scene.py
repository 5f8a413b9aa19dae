import json
import subprocess
import sys
from collections import Counter

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rsar_builder.geometry.boxes import envelope, from_corners, wrap
from rsar_builder.geometry.overlap import iou_table, paired_iou
from rsar_builder.simulation import CLASSES, simulate_scene, write_source


@pytest.fixture(scope="module")
def scenes():
    return [simulate_scene(seed) for seed in range(150)]


def joined(scenes, name):
    return np.concatenate([getattr(scene, name) for scene in scenes])


def test_a_seed_gives_one_scene():
    first, again, other = simulate_scene(3), simulate_scene(3), simulate_scene(4)
    assert np.array_equal(first.pixels, again.pixels)
    assert np.array_equal(first.tight, again.tight)
    assert not np.array_equal(first.pixels, other.pixels)


@given(st.integers(0, 10**6), st.integers(32, 200), st.integers(32, 200), st.sampled_from(CLASSES))
def test_any_size_and_class_gives_usable_boxes(seed, width, height, name):
    scene = simulate_scene(seed, (width, height), {name: 1})
    assert scene.pixels.shape == (height, width)
    assert set(scene.classes) == {name}
    for boxes in (scene.envelopes, scene.tight):
        assert (boxes[:, 2:] - boxes[:, :2] > 0.5).all()
        assert ((boxes >= 0) & (boxes <= [width, height, width, height])).all()
    assert np.triu(iou_table(scene.boxes, scene.boxes), 1).max() < 0.02


def test_the_truth_lies_on_the_bright_pixels():
    errors = []
    for seed in range(60):
        scene = simulate_scene(seed, shares={"ship": 1}, lengths=(30, 60), inshore=0)
        if len(scene.boxes) == 1 and not scene.cut[0]:
            x0, y0, x1, y1 = (scene.envelopes[0] + (-4, -4, 4, 4)).clip(0).astype(int)
            smooth = cv2.GaussianBlur(scene.pixels, (0, 0), 1)[y0:y1, x0:x1]
            moments = cv2.moments(cv2.threshold(smooth, 0, 1, cv2.THRESH_OTSU)[1])
            heading = np.arctan2(2 * moments["mu11"], moments["mu20"] - moments["mu02"]) / 2
            errors.append(abs(wrap(heading - scene.boxes[0, 4])))
    assert len(errors) >= 4
    assert np.degrees(np.median(errors)) < 3


def test_the_styles_differ_as_envelopes_and_drawn_boxes_do(scenes):
    boxes, classes, whole = joined(scenes, "boxes"), joined(scenes, "classes"), ~joined(scenes, "cut")
    envelopes, tight = joined(scenes, "envelopes"), joined(scenes, "tight")
    assert envelopes[whole] == pytest.approx(envelope(boxes[whole]).clip(0, 256))
    share = (tight[:, 2:] - tight[:, :2]).prod(1) / (envelopes[:, 2:] - envelopes[:, :2]).prod(1)
    oblique = np.abs(np.sin(2 * boxes[:, 4])) > 0.7
    assert 0.6 < np.median(share[whole & oblique & (classes == "ship")]) < 0.87
    assert np.median(share[classes == "tank"]) == pytest.approx(1, abs=0.03)


def test_scenes_hold_the_awkward_objects(scenes):
    boxes = joined(scenes, "boxes")
    assert set(joined(scenes, "classes")) == set(CLASSES)
    assert 0.02 < joined(scenes, "cut").mean() < 0.25
    assert boxes[:, 2].min() < 9 < 110 < boxes[:, 2].max()
    widened = [scene.boxes[scene.classes == "ship"] * (1, 1, 1, 1.5, 1) for scene in scenes]
    assert sum(np.triu(iou_table(ships, ships), 1).any() for ships in widened) >= 5  # docked side by side


def test_classes_follow_their_shares():
    scenes = [simulate_scene(seed, 128, {"ship": 9, "car": 1}) for seed in range(150)]
    counts = Counter(joined(scenes, "classes"))
    assert counts["car"] / counts.total() == pytest.approx(0.1, abs=0.06)


def test_a_written_source_is_coco_with_its_truth_apart(tmp_path):
    from pycocotools.coco import COCO

    source = write_source(tmp_path / "source", tmp_path / "truth", 3, style="tight", seed=7)
    scene, coco = simulate_scene((7, 2)), COCO(source.labels)
    assert np.array_equal(cv2.imread(source.images / coco.imgs[3]["file_name"], 0), scene.pixels)
    bboxes = np.array([each["bbox"] for each in coco.imgToAnns[3]])
    assert bboxes[:, :2] + bboxes[:, 2:] == pytest.approx(scene.tight[:, 2:], abs=0.011)
    assert [coco.cats[each["category_id"]]["name"] for each in coco.imgToAnns[3]] == list(scene.classes)
    truth = np.loadtxt(source.truth / "scene7_00002.txt", usecols=range(8), ndmin=2)
    assert paired_iou(from_corners(truth), scene.boxes).min() > 0.99
    assert not list((tmp_path / "source").rglob("*.txt"))


def test_the_simulator_needs_neither_shapely_nor_pydantic():
    code = "import sys, json, rsar_builder.simulation; print(json.dumps(list(sys.modules)))"
    loaded = json.loads(subprocess.check_output([sys.executable, "-c", code]))
    assert not {"shapely", "pydantic", "torch"} & set(loaded)
