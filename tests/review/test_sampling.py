import numpy as np
import pytest

from benchmarks.annotator import SimulatedAnnotator
from rsar_builder import review
from rsar_builder.review.queue import plan_queue
from rsar_builder.review.sampling import plan_audit
from rsar_builder.workspace.audit import read_estimate
from rsar_builder.workspace.inventory import read_labels


@pytest.fixture
def graded(desk, fleet, propose):
    """Proposals narrowed to known IoUs. Returns an annotator who knows the truth."""

    def make(iou, expected=None):
        fleet([0.9] * len(iou))
        labels = read_labels(desk.workspace)
        narrowed = labels.boxes.copy()
        narrowed[:, 3] *= iou
        propose(desk.workspace, narrowed, iou if expected is None else expected)
        desk.workspace.set_stamp("id", "0" * 32)
        return SimulatedAnnotator(np.vstack([np.zeros(5), labels.boxes[np.argsort(labels.id)]]))

    return make


def audit(desk, annotator, size):
    tasks = [task for task, _ in plan_audit(desk.backlog(), size)]
    for task in tasks:
        annotator.review(desk.workspace, task)
    return {task.subjects[0].object_id for task in tasks}


def test_the_sample_stays_out_of_the_queue_and_is_marked_to_stay_out_of_training(desk, graded):
    annotator = graded(np.full(40, 0.8))
    tasks = desk.hold(plan_audit(desk.backlog(), 12))
    sample = {task.subjects[0].object_id for task in tasks}
    assert plan_audit(desk.backlog(), 12) == []
    queued = {subject.object_id for task in desk.push() for subject in task.subjects}
    assert (len(sample), len(queued), sample & queued) == (12, 28, set())
    for task in tasks:
        desk.submit(task, annotator.answer(task))
    labels = read_labels(desk.workspace)
    assert set(labels.id[labels.audit].tolist()) == sample
    estimate = read_estimate(desk.workspace)
    assert (estimate.sample, estimate.population, estimate.mean_iou.value) == (12, 28, pytest.approx(0.8))


def test_an_empty_audit_answer_deletes_only_when_it_says_so(desk, fleet):
    (key,) = fleet([0.9])
    (task,) = desk.hold(plan_audit(desk.backlog(), 1))
    assert desk.submit(task, []) == {"empty": 1}
    desk.submit(
        task, [{"id": "n", "from_name": "nothing", "value": {"choices": ["The orange box holds no object"]}}]
    )
    assert desk.label(key).origin == "deleted"


def test_the_estimate_follows_the_rest_as_review_takes_the_bad_labels_away(desk, graded):
    annotator = graded(np.linspace(0.3, 0.9, 200))
    audit(desk, annotator, 60)
    before = read_estimate(desk.workspace).mean_iou
    assert before.low < 0.6 < before.high
    for task, _ in plan_queue(desk.backlog(), 70)[0]:
        annotator.review(desk.workspace, task)
    after, rest = read_estimate(desk.workspace), np.nanmean(read_labels(desk.workspace).expected_iou)
    assert before.high < after.mean_iou.low < rest < after.mean_iou.high
    assert 20 < after.sample < 40


def test_the_estimate_judges_the_models_latest_boxes(desk, graded, propose):
    annotator = graded(np.full(30, 0.6))
    audit(desk, annotator, 10)
    propose(desk.workspace, annotator.truth[read_labels(desk.workspace).id], 0.9)
    assert read_estimate(desk.workspace).mean_iou.value == pytest.approx(1)


def test_objects_that_come_later_are_not_spoken_for_until_a_new_draw(desk, graded, fleet):
    first = audit(desk, graded(np.full(40, 0.8)), 20)
    later = fleet([0.9] * 40, name="later")
    assert read_estimate(desk.workspace).uncovered == 40
    fresh = {task.subjects[0].object_id for task, _ in plan_audit(desk.backlog(), 20)}
    assert 5 <= len(fresh) <= 15
    assert fresh <= set(later) - first


def test_status_says_how_much_review_a_target_needs_by_the_audit_not_the_model(desk, graded):
    true = np.linspace(0.4, 0.8, 100)
    annotator = graded(true, expected=true + 0.15)
    assert review.status(desk.workspace, 0.7).need.objects == 0
    audit(desk, annotator, 30)
    desk.submit(desk.push(1)[0])
    need = review.status(desk.workspace, 0.7).need
    # The upper half of an even spread from 0.4 to 0.8 has a mean of 0.7.
    assert need.objects == pytest.approx(35, abs=12)
    assert need.seconds == 10 * need.objects
