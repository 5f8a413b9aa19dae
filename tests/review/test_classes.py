"""Classes that people chose follow the `class_map` of rsar.toml, as the sources' own do."""

import pytest

from rsar_builder.clean import clean
from rsar_builder.errors import ReleaseError
from rsar_builder.formats.manifest import read_manifest
from rsar_builder.release.stage import release
from rsar_builder.release.verification import verify
from rsar_builder.review.disputes import read_disputes
from rsar_builder.review.sampling import plan_audit
from rsar_builder.workspace.audit import read_estimate
from rsar_builder.workspace.class_names import store_class_maps
from rsar_builder.workspace.counts import read_counts
from rsar_builder.workspace.funnel import read_losses
from rsar_builder.workspace.inventory import read_classes, read_labels
from rsar_builder.workspace.review_decisions import read_every_class

BETTER = (61, 59, 28, 7, 0.45)
BESIDE = (70, 42, 12, 4, -0.3)


@pytest.fixture
def choose(desk):
    """Gives the first object this class and a better box, and adds another of the class beside it."""

    def answer(label):
        store_class_maps(desk.workspace)
        task = desk.push()[0]
        changed = desk.region(task, BETTER, name="offered0", label=label)
        assert desk.submit(task, changed + desk.region(task, BESIDE, label=label)) == {
            "adjusted": 1,
            "added": 1,
        }

    return answer


def classes(workspace):
    return read_labels(workspace).classes.tolist()


def test_a_release_after_a_rename_has_the_new_name_and_peoples_boxes(workspace, fleet, choose, rename):
    fleet([0.5, 0.6], classes=("ship", "car"))
    choose("car")
    rename(car="vehicle")
    clean(workspace)
    path = release(workspace).path
    assert (read_manifest(path).classes, verify(path).ok) == (["vehicle"], True)
    labels = read_labels(workspace)
    assert labels.origin.tolist() == ["adjusted", "pseudo_label", "added"]
    assert labels.boxes[[0, 2]].tolist() == [pytest.approx(BETTER), pytest.approx(BESIDE)]
    assert read_every_class(workspace) == ["ship", "vehicle"]


@pytest.mark.parametrize(
    ("later", "name"), [({"car": "truck"}, "truck"), ({}, "car"), ({"CAR": "Vehicle"}, "Vehicle")]
)
def test_a_name_that_a_class_map_gave_follows_the_next_one(workspace, fleet, choose, rename, later, name):
    fleet([0.5, 0.6], classes=("ship", "car"))
    rename(car="vehicle")
    choose("vehicle")
    rename(**later)
    assert (classes(workspace), read_classes(workspace)) == ([name] * 3, [name])


def test_a_class_chosen_from_another_source_follows_that_sources_map(workspace, fleet, choose, rename):
    fleet([0.5])
    fleet([0.6], classes=("car",), name="land")
    choose("car")
    rename("land", car="vehicle")
    assert classes(workspace) == ["vehicle"] * 3


def test_a_name_that_is_still_a_class_is_not_mapped_twice(workspace, fleet, choose, rename):
    fleet([0.5, 0.6], classes=("ship", "boat"))
    rename(ship="vessel", boat="ship")
    choose("ship")
    assert classes(workspace) == ["ship"] * 3


def test_taking_a_merger_back_restores_the_choice(workspace, fleet, choose, rename):
    fleet([0.5, 0.6], classes=("ship", "boat"))
    choose("boat")
    rename(boat="ship")
    assert classes(workspace) == ["ship"] * 3
    rename()
    assert classes(workspace) == ["boat"] * 3


def test_a_class_left_out_takes_peoples_boxes_with_it_and_they_are_accounted_for(
    workspace, fleet, choose, rename
):
    fleet([0.5, 0.6, 0.7], classes=("ship", "buoy"))
    choose("buoy")
    rename(buoy="")
    clean(workspace)
    path = release(workspace).path
    manifest = read_manifest(path)
    assert (manifest.classes, classes(workspace), verify(path).ok) == (["ship"], ["ship"], True)
    assert [each.reason for each in manifest.exclusions] == ["class left out"] * 3
    counts = read_counts(workspace)
    assert (sum(each.objects for each in counts.splits.values()), counts.dropped_objects) == (1, 2)
    assert sum(each.boxes for each in read_losses(workspace) if each.reason == "class left out") == 3


def test_a_rename_that_is_not_ingested_stops_the_release_of_reviewed_boxes_too(
    workspace, fleet, desk, rename
):
    fleet([0.5])
    desk.submit(desk.push()[0])
    clean(workspace)
    rename(ship="vessel", apply=False)
    with pytest.raises(ReleaseError, match="class_map that is not applied"):
        release(workspace)


def test_the_names_before_and_after_a_rename_are_no_disagreement(workspace, fleet, desk, rename):
    key, _ = fleet([0.5, 0.6], classes=("ship", "car"))
    task = desk.push()[0]
    desk.submit(task, desk.region(task, BETTER, name="offered0", label="car"), user=1)
    rename(car="vehicle")
    desk.submit(task, desk.region(task, BETTER, name="offered0", label="vehicle"), user=2)
    assert (read_disputes(workspace), desk.label(key).classes) == ([], "vehicle")


def test_the_audit_counts_no_change_between_classes_that_are_now_one(workspace, fleet, desk, rename):
    fleet([0.9] * 30, classes=("ship", "boat"))
    for task in desk.hold(plan_audit(desk.backlog(), 10)):
        label = desk.label(task.subjects[0].object_id)
        desk.submit(
            task, desk.region(task, label.boxes, label={"ship": "boat", "boat": "ship"}[label.classes])
        )
    assert read_estimate(workspace).mean_iou.value == 0
    rename(boat="ship")
    assert read_estimate(workspace).mean_iou.value == pytest.approx(1)
