import cv2
import numpy as np
import pytest

from rsar_builder.review import pictures
from rsar_builder.review.regions import offer
from rsar_builder.review.sampling import plan_audit
from rsar_builder.review.searching import plan_search


def draw(desk, task):
    backlog = desk.backlog()
    return cv2.imdecode(np.frombuffer(pictures.draw([task], backlog.images, backlog.labels)[0], np.uint8), 1)


@pytest.mark.parametrize(("name", "depth", "brightest"), [("a.png", np.uint8, 60), ("a.tif", np.uint16, 900)])
@pytest.mark.parametrize("centre", [(150, 40), (13, 70)], ids=["inside", "at the edge"])
def test_the_offered_box_lies_on_the_objects_pixels(desk, add_images, name, depth, brightest, centre):
    pixels = np.random.default_rng(0).integers(1, brightest // 3, (80, 300)).astype(depth)
    add_images(desk.workspace, {name: (pixels, [("ship", (*centre, 24, 8, 0))])}, 0.5)
    (task,) = desk.push()
    picture, value = draw(desk, task), offer(task)[0]["value"]
    rows, columns = np.nonzero(picture[:, :715].min(2) > 235)
    height, width = picture.shape[:2]
    middle = (
        (value["x"] + value["width"] / 2) * width / 100,
        (value["y"] + value["height"] / 2) * height / 100,
    )
    pixel = value["width"] * width / 100 / 24
    assert pixel > 10
    assert np.abs([np.median(columns) - middle[0], np.median(rows) - middle[1]]).max() < 0.6 * pixel
    assert 5 < value["x"] < value["x"] + value["width"] < 95
    assert 5 < value["y"] < value["y"] + value["height"] < 95


def test_the_source_box_is_drawn_in(desk, fleet):
    fleet([0.5])
    blue, _, red = draw(desk, desk.push()[0])[:, :715].astype(int).transpose(2, 0, 1)
    rows, columns = np.nonzero(red - blue > 40)
    assert np.ptp(columns) == pytest.approx(720 / 1.6, abs=6)
    assert (rows.mean(), columns.mean()) == pytest.approx((360, 360), abs=25)


def test_an_audit_picture_does_not_depend_on_the_models_box(desk, fleet, propose):
    fleet([0.9])
    first = draw(desk, plan_audit(desk.backlog(), 1)[0][0])
    propose(desk.workspace, (60, 60, 50, 20, -1), 0.2)
    assert np.array_equal(first, draw(desk, plan_audit(desk.backlog(), 1)[0][0]))


def test_a_large_scene_is_searched_in_parts_that_offer_each_box_once(desk, add_images):
    objects = [("ship", (x, y, 30, 8, 0.3)) for x in (20, 830, 840, 2480) for y in (20, 550, 1080)]
    pixels = np.random.default_rng(0).integers(0, 60, (1100, 2500), np.uint8)
    ids = add_images(desk.workspace, {"scene.png": (pixels, objects)}, 0.9)
    tasks = desk.hold(plan_search(desk.backlog(), 4))
    assert plan_search(desk.backlog(), 4) == []
    tasks += desk.hold(plan_search(desk.backlog(), 100))
    assert len(tasks) == 6
    assert sorted(subject.object_id for task in tasks for subject in task.subjects) == sorted(ids)
    assert max(draw(desk, tasks[-1]).shape) < 1200
