import json
import shutil

import cv2
import pytest

from rsar_builder.clean import clean, pairs, stage
from rsar_builder.duplicates.pixels import Scenes

SHIP, OTHER = (40, 30, 80, 42), (150, 100, 170, 160)
IDS = {"copy:copy", "overlap:tile", "repeated_box:kept@40,30,80,42", "noise:船"}


@pytest.fixture
def faulty(bench):
    scene = bench.sea(0, [SHIP, OTHER], 380)
    bench.add("kept", scene[:, :256], [SHIP, SHIP], "test")
    bench.add("copy.jpg", scene[:, :256], [SHIP, OTHER], "train")
    bench.add("tile", scene[:, 124:], [(26, 100, 46, 160)], "train")
    bench.add("船", bench.sea(1), [SHIP], "train")
    return bench


def test_each_finding_has_a_picture_which_is_redrawn_if_the_cache_goes(faulty):
    assert faulty.run().keys() == IDS
    shutil.rmtree(faulty.workspace.cache)
    for finding in clean(faulty.workspace).findings:
        rows, columns, _ = cv2.imread(str(faulty.workspace.root / finding.picture)).shape
        assert columns > 1.5 * rows


def test_pictures_past_the_limit_are_drawn_on_request(faulty, monkeypatch):
    monkeypatch.setattr(stage, "PICTURES", 1)
    faulty.run()
    assert [bool(finding.picture) for finding in faulty.result.findings] == [True, False, False, False]
    assert all(finding.picture for finding in clean(faulty.workspace, all_pictures=True).findings)


def test_keeping_official_splits_changes_nothing_and_reports_everything(faulty):
    faulty.configure("keep_official_splits = true")
    assert list(faulty.run().values()) == ["reported"] * 4
    result = faulty.result
    assert (result.dropped_images, result.dropped_boxes, result.carried_boxes, result.moved_images) == (
        0,
        0,
        0,
        0,
    )


def test_a_second_run_writes_nothing(faulty):
    faulty.run()
    writes = faulty.workspace.database.total_changes
    again = clean(faulty.workspace)
    assert not again.changed
    assert again.findings == faulty.result.findings
    assert faulty.workspace.database.total_changes == writes


def test_only_new_images_are_searched_and_no_pair_is_compared_twice(faulty, monkeypatch):
    before = faulty.run()
    searched, search = [], pairs.find_candidates
    monkeypatch.setattr(
        pairs, "find_candidates", lambda *given: searched.append(given[2].sum()) or search(*given)
    )
    monkeypatch.delattr(Scenes, "confirm")
    faulty.add("new", faulty.sea(2, [SHIP]), [SHIP], "train")
    assert faulty.run() == before
    assert searched == [1]


def test_a_run_that_fails_late_changes_no_label_and_the_next_finishes(faulty, monkeypatch):
    faulty.ingest()
    with monkeypatch.context() as patch:
        patch.setattr(faulty.workspace, "set_stamp", lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            clean(faulty.workspace)
    assert len(faulty.splits()) == 4
    assert clean(faulty.workspace).dropped_images == 3


def test_fingerprints_of_another_format_are_made_again(faulty):
    faulty.ingest()
    faulty.workspace.database.execute("UPDATE fingerprints SET fingerprint = x'00'")
    assert clean(faulty.workspace).dropped_images == 3


def test_findings_are_overruled_and_upheld_from_the_command_line(faulty, rsar):
    keys = list(faulty.run())
    root = faulty.workspace.root
    assert (
        "copy:copy  dropped\n  copy (train) is a copy of kept (test)"
        in rsar("clean", "-w", root, "--list").stdout
    )

    result = json.loads(rsar("clean", "-w", root, "--json", *(f"--overrule={key}" for key in keys)).stdout)
    assert {each["id"]: each["action"] for each in result["findings"]}.items() >= dict.fromkeys(
        keys, "overruled"
    ).items()
    assert len(faulty.labels("kept")) == 2
    assert "copy:copy" in faulty.workspace.config_path.read_text()

    rsar("clean", "-w", root, *(f"--uphold={key}" for key in keys))
    assert list(faulty.splits()) == ["kept"]
    assert "has no finding copy:kept" in rsar("clean", "-w", root, "--overrule", "copy:kept", status=1).stderr


def test_an_empty_workspace_is_clean(workspace):
    assert clean(workspace).findings == []
