import pytest

from rsar_builder.review.disputes import read_disputes
from rsar_builder.review.regions import offer
from rsar_builder.review.searching import plan_search
from rsar_builder.workspace.inventory import read_labels

OFFERED = (60, 60, 30, 8, 0.5)
BETTER = (61, 59, 28, 7, 0.45)
ACROSS = (60, 60, 30, 8, -0.5)
BESIDE = (70, 42, 12, 4, -0.3)


@pytest.fixture
def single(desk, fleet):
    """The first object's id and task; a car is there too, so that there are two classes."""
    key, _ = fleet([0.5, 0.6], classes=("ship", "car"))
    return key, desk.push()[0]


def changed(desk, task, box=OFFERED, label="ship", **more):
    return desk.region(task, box, name="offered0", label=label, **more)


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ({}, ("accepted", "ship", OFFERED, False)),
        ({"box": BETTER}, ("adjusted", "ship", BETTER, False)),
        ({"label": "car"}, ("adjusted", "car", OFFERED, False)),
        ({"ambiguous": True}, ("accepted", "ship", OFFERED, True)),
    ],
)
def test_each_kind_of_answer_gives_its_label(desk, single, change, expected):
    key, task = single
    assert desk.submit(task, changed(desk, task, **change)) == {expected[0]: 1}
    label = desk.label(key)
    assert (label.origin, label.classes, tuple(label.boxes.round(6)), label.difficult) == expected
    assert label.excluded is None


def test_an_empty_answer_deletes_the_object(desk, single):
    key, task = single
    desk.submit(task, [])
    assert desk.label(key).excluded == "deleted in review"


@pytest.mark.parametrize("box", [ACROSS, (62, 61, 9, 3, 0)], ids=["across it", "much smaller"])
def test_a_box_deleted_and_drawn_again_is_the_same_object(desk, single, box):
    key, task = single
    assert desk.submit(task, desk.region(task, box)) == {"adjusted": 1}
    assert desk.label(key).boxes == pytest.approx(box)
    assert desk.label(key).classes == "ship"


@pytest.mark.parametrize("cell", [0, 1], ids=["close up", "in the surroundings"])
def test_an_added_box_is_one_object_however_often_it_is_read(desk, single, cell):
    _, task = single
    result = offer(task) + desk.region(task, BESIDE, cell, label="car")
    assert desk.submit(task, result) == {"accepted": 1, "added": 1}
    assert desk.submit(task, result) == {}
    assert desk.submit(task, result, user=2) == {"accepted": 1, "added": 1}
    labels = read_labels(desk.workspace)
    added = labels[labels.origin == "added"]
    assert (len(labels), added.classes.tolist()) == (3, ["car"])
    assert added.boxes[0] == pytest.approx(BESIDE)


def test_an_addition_taken_back_is_gone_until_it_is_drawn_again(desk, single):
    _, task = single
    result = offer(task) + desk.region(task, BESIDE, label="car")
    desk.submit(task, result)
    assert desk.submit(task) == {"withdrawn": 1}
    assert len(read_labels(desk.workspace)) == 2
    desk.submit(task, result, user=2)
    assert len(read_labels(desk.workspace)) == len(read_labels(desk.workspace, with_excluded=True)) == 3


def test_a_box_drawn_around_a_neighbour_corrects_it(desk, single):
    _, task = single
    result = offer(task) + desk.region(task, (119, 60, 29, 8, 0.5), cell=1)
    assert desk.submit(task, result) == {"accepted": 1, "adjusted": 1}
    assert read_labels(desk.workspace).classes.tolist() == ["ship", "car"]


@pytest.mark.parametrize(
    "slip",
    [
        {"box": (60.5, 60.5, 30, 8, 0.5), "label": "ship"},
        {"box": (70, 42, 12, 0.1, 0), "label": "ship"},
        {"box": (60, -15, 12, 4, 0), "label": "ship", "cell": 1},
        {"box": BESIDE},
    ],
    ids=["a copy", "a sliver", "off the image", "no class"],
)
def test_a_slip_adds_no_object_and_is_counted(desk, single, slip):
    _, task = single
    assert desk.submit(task, offer(task) + desk.region(task, **slip)) == {"accepted": 1, "unusable": 1}


def test_a_box_dragged_into_another_cell_is_asked_about_again(desk, fleet):
    first, _ = fleet([0.9, 0.9])
    (sheet,) = desk.push()
    result = desk.region(sheet, (120, 60, 30, 8, 0.5), cell=1, name="offered0") + offer(sheet)[2:]
    assert desk.submit(sheet, result) == {"accepted": 1, "unusable": 1}
    assert [subject.object_id for subject in desk.push()[0].subjects] == [first]


def test_a_changed_annotation_replaces_its_decision_and_a_deleted_one_withdraws_it(desk, single):
    key, task = single
    desk.submit(task)
    desk.submit(task, changed(desk, task, ACROSS))
    assert desk.label(key).boxes == pytest.approx(ACROSS)
    assert desk.submit(task, None) == {"withdrawn": 1}
    assert desk.label(key).origin == "pseudo_label"
    assert desk.workspace.database.execute("SELECT count(*) FROM decisions").fetchone() == (2,)


def test_no_model_overwrites_a_decision(desk, single, propose):
    key, task = single
    desk.submit(task)
    propose(desk.workspace, ACROSS, 0.99, [key])
    assert desk.label(key).boxes == pytest.approx(OFFERED)


def test_of_annotators_who_agree_the_one_who_drew_stands(desk, single):
    key, task = single
    desk.submit(task, changed(desk, task, (60, 60, 29, 8, 0.5)), user=1)
    desk.submit(task, user=2)
    assert (desk.label(key).boxes[2], read_disputes(desk.workspace)) == (pytest.approx(29), [])


@pytest.mark.parametrize("other", [{"box": ACROSS}, {"label": "car"}, {"ambiguous": True}, None])
def test_a_disagreement_is_reported_and_queued_first_until_it_is_settled(desk, single, other):
    key, task = single
    desk.submit(task, user=1)
    desk.submit(task, changed(desk, task, **other) if other else [], user=2)
    (reported,) = read_disputes(desk.workspace)
    assert (reported.object_id, list(reported.opinions)) == (key, ["user 1", "user 2"])
    assert desk.label(key).origin == "pseudo_label"
    (again,) = desk.push()
    assert (again.kind, desk.push()) == ("dispute", [])
    desk.submit(again, changed(desk, again, BETTER), user=1)
    label = desk.label(key)
    assert (label.classes, label.ambiguous, read_disputes(desk.workspace)) == ("ship", False, [])
    assert label.boxes == pytest.approx(BETTER)


def test_on_a_blank_second_annotation_only_the_boxes_drawn_count(desk, fleet):
    first, second = fleet([0.9, 0.9])
    (sheet,) = desk.push()
    desk.submit(sheet)
    assert desk.submit(sheet, desk.region(sheet, (60, 60, 29, 8, 0.5)), user=2, copied=False) == {
        "adjusted": 1
    }
    assert (desk.label(first).origin, desk.label(second).origin) == ("adjusted", "accepted")


@pytest.mark.parametrize(
    ("change", "deed"),
    [
        ({"box": ACROSS}, "adjusted it"),
        ({"ambiguous": True}, "accepted it with an ambiguous heading"),
        (None, "deleted it"),
    ],
)
def test_passing_a_sheet_that_was_waiting_does_not_undo_ones_own_correction(desk, fleet, change, deed):
    fleet([0.9])
    (sheet,), (image,) = desk.push(), desk.hold(plan_search(desk.backlog(), 1))
    desk.submit(image, changed(desk, image, **change) if change else [])
    desk.submit(sheet)
    assert [each.opinions for each in read_disputes(desk.workspace)] == [
        {"user 1": f"{deed}, then accepted it"}
    ]
    assert [task.kind for task in desk.push()] == ["dispute"]


@pytest.mark.parametrize("sheet_last", [True, False])
def test_ones_own_small_correction_stands_whichever_task_comes_last(desk, fleet, sheet_last):
    (key,) = fleet([0.9])
    (sheet,), (image,) = desk.push(), desk.hold(plan_search(desk.backlog(), 1))
    answers = [(sheet, offer(sheet)), (image, changed(desk, image, (60, 60, 29, 8, 0.5)))]
    for task, result in answers[:: -1 if sheet_last else 1]:
        desk.submit(task, result)
    assert (desk.label(key).boxes[2], read_disputes(desk.workspace)) == (pytest.approx(29), [])


def test_an_answer_about_pixels_that_have_changed_does_not_stand(desk, single, fleet):
    key, task = single
    fleet([0.5, 0.6], classes=("ship", "car"))
    assert desk.submit(task, offer(task) + desk.region(task, BESIDE, label="car"))["unusable"] == 1
    assert desk.label(key).origin == "pseudo_label"
    assert len(desk.push()) == 2


def test_accepting_does_not_undo_a_class_renamed_since_the_push(desk, single, fleet):
    key, task = single
    with desk.workspace.transaction() as database:
        database.execute("UPDATE objects SET class = 'vessel' WHERE id = ?", (key,))
    desk.submit(task)
    assert (desk.label(key).origin, desk.label(key).classes) == ("accepted", "vessel")


def test_searching_a_whole_image_accepts_nothing_that_was_left_untouched(desk, fleet):
    fleet([0.9, 0.9])
    (task,) = desk.hold(plan_search(desk.backlog(), 10))
    assert desk.submit(task, offer(task)[:2] + desk.region(task, (400, 90, 20, 6, 1))) == {
        "added": 1,
        "deleted": 1,
    }
    assert read_labels(desk.workspace).origin.tolist() == ["pseudo_label", "added"]
