import numpy as np
import pytest

from rsar_builder.errors import ConfigError
from rsar_builder.review.queue import renew
from rsar_builder.workspace import proposals
from rsar_builder.workspace.inventory import read_labels

MISSED = (300, 100, 20, 6, 0.2)


def objects(tasks):
    return [subject.object_id for task in tasks for subject in task.offered.values()]


def detect(workspace, *boxes):
    ones = np.ones(len(boxes), int)
    proposals.replace_candidates(
        workspace, 1, [1], ones, np.array(["ship"] * len(boxes)), np.array(boxes), ones * 0.9
    )


def test_likely_mistakes_come_first_and_test_before_train_within_each_tier(desk, fleet):
    train = fleet([0.6, 0.3, *[0.785] * 6, *[0.8] * 18])
    test = fleet([0.65, 0.79, *[0.9] * 23], name="held", split="test")
    tasks = desk.push()
    assert [task.kind for task in tasks] == ["single"] * 3 + ["sheet"] * 2
    mistakes, doubtful = [test[0], train[1], train[0]], [test[1], *train[2:8]]
    assert objects(tasks) == [*mistakes, *doubtful, *test[2:], *train[8:]]


@pytest.mark.parametrize("good", [16, 24, 32, 49, 100])
def test_sheets_hold_16_to_25_chips(desk, fleet, good):
    ids = fleet([0.9] * good)
    tasks = desk.push()
    assert all(16 <= len(task.cells) <= 25 for task in tasks)
    assert sorted(objects(tasks)) == sorted(ids)


def test_the_budget_is_kept_full_and_never_exceeded(desk, fleet):
    ids = fleet([0.1, 0.2, 0.3, 0.4])
    first = desk.push(2)
    assert objects(first) == ids[:2]
    assert desk.push(2) == []
    desk.submit(first[0])
    assert objects(desk.push(2)) == [ids[2]]


def test_objects_are_selected_by_class_source_and_split(desk, fleet):
    ship, car = fleet([0.5, 0.5], classes=("ship", "car"))
    (held,) = fleet([0.5], name="held", split="val")
    (other,) = fleet([0.5], name="other")
    assert objects(desk.push(classes=["car"])) == [car]
    assert objects(desk.push(splits=["val"])) == [held]
    assert objects(desk.push(sources=["other"])) == [other]
    assert objects(desk.push()) == [ship]
    with pytest.raises(ConfigError, match=r"no class 'boat'. Choose from: car, ship"):
        desk.push(classes=["boat"])


def test_whoever_had_a_task_open_while_it_was_renewed_accepts_the_box_they_saw(desk, fleet, propose):
    (key,) = fleet([0.5])
    (old,) = desk.push()
    propose(desk.workspace, (61, 60, 29, 7, 0.45), 0.9)
    new, score = renew(desk.backlog(), old)
    assert [subject.box for subject in new.offered.values()] == [(61, 60, 29, 7, 0.45)]
    assert score > 4
    desk.submit(new, desk.region(old, (60, 60, 30, 8, 0.5), name="offered0"))
    assert desk.label(key).origin == "accepted"
    assert desk.label(key).boxes == pytest.approx((60, 60, 30, 8, 0.5))


def test_a_detection_becomes_an_object_only_when_a_person_keeps_it(desk, fleet):
    fleet([0.5, 0.9])
    detect(desk.workspace, MISSED, (60, 60, 28, 8, 0.5), (500, 100, 20, 6, 0.2))
    _, kept, refused, _ = tasks = desk.push()
    assert [task.kind for task in tasks] == ["single", "candidate", "candidate", "sheet"]
    assert len(read_labels(desk.workspace)) == 2
    assert desk.submit(kept) == {"added": 1}
    assert desk.submit(refused, []) == {}
    labels = read_labels(desk.workspace)
    assert labels.boxes[labels.origin == "added"].tolist() == [list(MISSED)]
    assert len(labels) == 3


def test_a_refused_detection_is_not_asked_about_again_after_retraining(desk, fleet):
    fleet([0.9])
    detect(desk.workspace, MISSED)
    desk.submit(desk.push()[0], [])
    detect(desk.workspace, (301, 100, 21, 6, 0.25))
    assert desk.push() == []


def test_refusing_a_detection_that_another_keeps_is_a_dispute(desk, fleet):
    fleet([0.9])
    detect(desk.workspace, MISSED)
    task = desk.push()[0]
    desk.submit(task, [], user=1)
    desk.submit(task, user=2)
    (dispute,) = desk.push()
    desk.submit(dispute, [], user=3)
    assert len(read_labels(desk.workspace)) == 1
