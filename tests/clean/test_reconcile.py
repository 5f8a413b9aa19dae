import math

import numpy as np
import pytest

from rsar_builder.clean import overrule
from rsar_builder.workspace.cleaning import is_cleaned
from rsar_builder.workspace.inventory import read_images, read_labels

SHIP, OTHER = (40, 30, 80, 42), (150, 100, 170, 160)


@pytest.fixture
def turned(bench):
    """Adds the 256 × 192 image turned clockwise and doubled, so (x, y) lies at (384 − 2y, 2x)."""

    def add(boxes):
        pixels = np.rot90(bench.sea(0, [SHIP, OTHER]), -1).repeat(2, 0).repeat(2, 1)
        moved = [(384 - 2 * y1, 2 * x0, 384 - 2 * y0, 2 * x1) for x0, y0, x1, y1 in boxes]
        bench.add("copy", pixels, moved, "train")

    return add


def keep(bench, boxes):
    bench.add("kept", bench.sea(0, [SHIP, OTHER]), boxes, "test")


def test_a_box_that_only_the_copy_has_is_carried_to_its_place(bench, turned):
    keep(bench, [SHIP])
    turned([SHIP, OTHER])
    bench.run()
    labels = bench.labels("kept")
    np.testing.assert_allclose(labels.horizontal, [SHIP, OTHER])
    assert labels.added_by.tolist() == ["ingest", "clean"]
    assert (bench.result.dropped_boxes, bench.result.carried_boxes) == (2, 1)


@pytest.mark.parametrize(
    "boxes", [[(46, 33, 88, 47)], [(40, 30, 60, 42), (60, 30, 80, 42)], [(10, 10, 140, 90)], [SHIP, SHIP]]
)
def test_an_object_that_the_copy_draws_differently_gets_no_second_box(bench, turned, boxes):
    keep(bench, [SHIP])
    turned(boxes)
    bench.run()
    np.testing.assert_allclose(bench.labels("kept").horizontal, [SHIP])


def test_two_copies_carry_one_box_between_them_and_it_keeps_its_id(bench, turned):
    keep(bench, [SHIP])
    turned([OTHER])
    bench.add("again.jpg", bench.sea(0, [SHIP, OTHER]), [OTHER], "train")
    bench.run()
    before = bench.labels("kept").id.tolist()
    bench.add("unrelated", bench.sea(1, [SHIP]), [SHIP], "train")
    bench.run()
    assert bench.labels("kept").id.tolist() == before
    assert len(before) == 2


def test_decisions_on_an_image_survive_its_becoming_a_copy(bench, turned):
    turned([SHIP, OTHER])
    bench.run()
    ship, other = bench.labels("copy").id
    bench.decide(ship, "adjusted", (312, 120, 80, 20, 0.1 - math.pi / 2), "tank")
    bench.decide(other, "deleted")
    keep(bench, [SHIP, OTHER])
    bench.run()
    labels = bench.labels("kept")
    assert (labels.origin.tolist(), labels.classes.tolist()) == (["adjusted"], ["tank"])
    np.testing.assert_allclose(labels.boxes, [(60, 36, 40, 10, 0.1)], atol=1e-6)

    overrule(bench.workspace, ["copy:copy"])
    bench.run()
    assert bench.labels("kept").origin.tolist() == ["unlabelled"] * 2
    assert bench.labels("copy").origin.tolist() == ["adjusted"]


def test_a_box_deleted_on_the_kept_image_is_not_brought_back(bench, turned):
    keep(bench, [SHIP, OTHER])
    bench.run()
    bench.decide(bench.labels("kept").id[1], "deleted")
    turned([SHIP, OTHER])
    bench.run()
    assert len(bench.labels("kept")) == 1


@pytest.fixture
def carried(bench, turned):
    """A box that was accepted on the copy has taken the place of the kept image's own."""
    turned([SHIP])
    bench.add("unrelated", bench.sea(1, [SHIP]), [SHIP], "train")
    bench.run()
    bench.decide(bench.labels("copy").id[0], "accepted", (312, 120, 80, 20, -math.pi / 2))
    keep(bench, [SHIP])
    bench.run()
    assert bench.labels("kept").origin.tolist() == ["accepted"]


def test_a_carried_label_that_was_reviewed_outlives_the_copy(bench, carried):
    bench.decide(bench.labels("kept").id[0], "adjusted", (61, 36, 40, 10, 0))
    for _ in range(2):
        bench.run()
        np.testing.assert_allclose(bench.labels("kept").boxes, [(61, 36, 40, 10, 0)])
        bench.entries.pop("copy", None)


def test_deleting_the_copys_file_keeps_the_decisions_made_on_it(bench, turned):
    turned([SHIP, OTHER])
    bench.add("unrelated", bench.sea(1, [SHIP]), [SHIP], "train")
    bench.run()
    bench.decide(bench.labels("copy").id[0], "accepted", (312, 120, 80, 20, -math.pi / 2))
    keep(bench, [SHIP])
    bench.run()
    bench.remove("copy")
    assert bench.run() == {}
    assert bench.labels("kept").origin.tolist() == ["accepted"]


def test_a_carried_decision_goes_and_returns_with_the_pixels_that_it_was_made_on(bench, carried):
    bench.add("kept", bench.sea(2, [OTHER]), [OTHER], "test")
    bench.run()
    np.testing.assert_allclose(bench.labels("kept").horizontal, [OTHER])
    keep(bench, [SHIP])
    bench.run()
    assert bench.labels("kept").origin.tolist() == ["accepted"]


def test_removing_a_copy_that_was_overruled_costs_the_kept_image_no_box(bench, carried):
    overrule(bench.workspace, ["copy:copy"])
    bench.run()
    bench.remove("copy")
    bench.run()
    np.testing.assert_allclose(bench.labels("kept").horizontal, [SHIP])


def test_a_copys_rotated_box_replaces_a_horizontal_one(bench, rsar, tmp_path):
    keep(bench, [SHIP])
    bench.add("copy", np.fliplr(bench.sea(0, [SHIP, OTHER])))
    source = tmp_path / "rotated"
    (source / "labelTxt").mkdir(parents=True)
    bench.entries.pop("copy")[0].parent.rename(source / "images")
    (source / "labelTxt" / "copy.txt").write_text("176 30 216 34 215 44 175 40 ship 0\n")
    rsar("ingest", source, "-w", bench.workspace.root)
    bench.workspace.reload_config()
    bench.run()
    labels = bench.labels("kept")
    assert labels.origin.tolist() == ["source"]
    np.testing.assert_allclose(labels.boxes[0, [0, 1, 4]], (60.5, 37, -math.atan(0.1)), atol=1e-6)


@pytest.mark.parametrize(("stem", "matters"), [("copy", True), ("kept", True), ("unrelated", False)])
def test_a_decision_outdates_cleaning_only_where_there_is_a_copy(bench, turned, stem, matters):
    keep(bench, [SHIP])
    turned([SHIP])
    bench.add("unrelated", bench.sea(1, [SHIP]), [SHIP], "train")
    bench.run()
    labels = read_labels(bench.workspace, with_excluded=True)
    images = read_images(bench.workspace, with_dropped=True)
    (key,) = labels.id[[images[each].stem == stem for each in labels.image_id]]
    bench.decide(key, "deleted")
    assert is_cleaned(bench.workspace) != matters
