import numpy as np
import pytest

SHIP = (40, 30, 80, 50)


def add(bench, boxes):
    bench.add("a", bench.sea(0, [SHIP]), boxes, "train")


@pytest.mark.parametrize("times", [2, 12])
def test_one_of_a_repeated_box_stays(bench, times):
    add(bench, [SHIP] * (times - 1) + [(40.5, 30, 80, 50)])
    bench.add("b", bench.sea(1, [SHIP]), [SHIP], "train")
    assert bench.run() == {"repeated_box:a@40,30,80,50": "dropped"}
    assert (len(bench.labels("a")), len(bench.labels("b"))) == (1, 1)


def test_ships_moored_side_by_side_are_no_repeat(bench):
    add(bench, [(40, 30, 100, 90), (44, 26, 104, 86)])
    assert bench.run() == {}


def test_one_box_in_two_classes_is_only_reported(bench):
    add(bench, [SHIP, (*SHIP, "tank")])
    assert bench.run() == {"class_conflict:a@40,30,80,50": "reported"}
    assert len(bench.labels("a")) == 2


def test_the_repeat_that_a_person_decided_on_is_the_one_kept(bench):
    add(bench, [SHIP, SHIP])
    bench.ingest()
    bench.decide(bench.labels("a").id[1], "adjusted", (60, 40, 40, 12, 0.2))
    bench.run()
    np.testing.assert_allclose(bench.labels("a").boxes, [(60, 40, 40, 12, 0.2)])


def test_deleting_a_repeat_by_hand_keeps_the_other(bench):
    add(bench, [SHIP, SHIP])
    bench.ingest()
    bench.decide(bench.labels("a").id[0], "deleted")
    bench.run()
    assert len(bench.labels("a")) == 1


@pytest.mark.parametrize(
    ("decision", "classes"), [(("deleted",), []), (("adjusted", (60, 40, 40, 12, 0), "tank"), ["tank"])]
)
def test_reviewing_the_kept_box_does_not_bring_its_repeat_back(bench, decision, classes):
    add(bench, [SHIP, SHIP])
    bench.run()
    bench.decide(bench.labels("a").id[0], *decision)
    bench.run()
    assert bench.labels("a").classes.tolist() == classes


def test_rotated_boxes_that_cross_are_no_repeat(bench, rsar, tmp_path):
    bench.add("a", bench.sea(0, [SHIP]))
    source = bench.entries.pop("a")[0].parents[1]
    (source / "labelTxt").mkdir()
    falling, rising = "40 35 45 30 90 75 85 80 ship 0\n", "40 75 85 30 90 35 45 80 ship 0\n"
    (source / "labelTxt" / "a.txt").write_text(falling + rising + rising)
    rsar("ingest", source, "-w", bench.workspace.root)
    rsar("clean", "-w", bench.workspace.root)
    np.testing.assert_allclose(sorted(bench.labels("a").boxes[:, 4]), [-np.pi / 4, np.pi / 4])
