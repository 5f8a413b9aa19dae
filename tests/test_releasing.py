import json
import re
import shutil

import pytest

from rsar_builder.errors import ReleaseError
from rsar_builder.ingest import ingest_path
from rsar_builder.release import release
from rsar_builder.release.verification import verify
from rsar_builder.simulation import write_source


@pytest.fixture
def leaking(workspace, tmp_path):
    """Rotated boxes, which need no labelling, with one image in both train and test."""
    source = write_source(tmp_path / "drawn", tmp_path / "truth", 3, size=160)
    first, second, third = sorted(source.images.iterdir())
    for split, images in {"train": {"a": first, "b": second}, "test": {"c": third, "d": first}}.items():
        for folder in ("images", "annfiles"):
            (tmp_path / "set" / split / folder).mkdir(parents=True)
        for stem, image in images.items():
            shutil.copy(image, tmp_path / f"set/{split}/images/{stem}{image.suffix}")
            shutil.copy(source.truth / f"{image.stem}.txt", tmp_path / f"set/{split}/annfiles/{stem}.txt")
    ingest_path(workspace, tmp_path / "set")
    return workspace


def test_the_function_refuses_what_is_not_cleaned(leaking):
    with pytest.raises(ReleaseError, match=r"clean\(workspace\)"):
        release(leaking)
    assert not leaking.releases.exists()


def test_the_command_cleans_first_and_only_when_that_is_due(leaking, rsar):
    assert "Dropped: 1 image and" in rsar("release", "-w", leaking.root).stdout
    folder = leaking.releases / "0.1.0"
    assert sorted(path.stem for path in folder.glob("*/images/*")) == ["b", "c", "d"]
    assert verify(folder).ok
    assert "Clean" not in rsar("release", "-w", leaking.root).stdout


def test_cleaning_leaves_the_json_whole(leaking, rsar):
    assert json.loads(rsar("release", "-w", leaking.root, "--json").stdout)["excluded_images"] == 1


def test_an_empty_workspace_says_what_to_run(workspace, rsar):
    assert "rsar ingest" in rsar("release", "-w", workspace.root, status=1).stderr


def test_commands_take_a_version_and_name_the_versions_there_are(leaking, rsar):
    rsar("release", "-w", leaking.root)
    assert "passed" in rsar("verify", "0.1.0", "-w", leaking.root).stdout
    for command in (["verify"], ["report"], ["diff", "0.1.0"]):
        assert "versions are 0.1.0" in rsar(*command, "0.2.0", "-w", leaking.root, status=1).stderr


def test_verify_takes_the_highest_version_and_evaluate_any(leaking, rsar, tmp_path):
    assert "has no releases" in rsar("verify", "-w", leaking.root, status=2).stderr
    for version in ("0.9.0", "0.10.0"):
        rsar("release", version, "-w", leaking.root)
    assert "0.10.0 passed" in rsar("verify", "-w", leaking.root).stdout
    scores = rsar(
        "evaluate", "0.9.0", "-w", leaking.root, "--truth", tmp_path / "set", "--cases", 0, "--json"
    )
    assert json.loads(scores.stdout)["mean_iou"] > 0.98


def test_a_label_edited_since_ingest_reaches_the_release(leaking, rsar, tmp_path):
    rsar("release", "-w", leaking.root)
    (tmp_path / "set/train/annfiles/b.txt").write_text("50 10 90 40 84 48 44 18 ferry 0\n")
    assert "Released 1.0.0" in rsar("release", "-w", leaking.root).stdout
    (line,) = (leaking.releases / "1.0.0/train/annfiles/b.txt").read_text().splitlines()
    assert line.endswith(" ferry 0")


def test_a_split_set_since_ingest_reaches_the_release(leaking, rsar):
    leaking.config_path.write_text(leaking.config_path.read_text() + 'split = "val"\n')
    assert list(json.loads(rsar("release", "-w", leaking.root, "--json").stdout)["splits"]) == ["val"]


def test_no_workspace_is_started_inside_a_release(leaking, rsar, monkeypatch):
    rsar("release", "-w", leaking.root)
    monkeypatch.chdir(leaking.releases / "0.1.0")
    for command in (["ingest", "."], ["run", ".", "-w", "train/new"], ["demo"]):
        assert "would change the release" in rsar(*command, status=1).stderr
    assert verify(".").ok


def next_step(workspace, rsar):
    return json.loads(rsar("status", "-w", workspace.root, "--json").stdout)["next"]


@pytest.mark.parametrize(
    ("lines", "step"),
    [
        ('class_map = { ship = "boat" }', "rsar run"),
        ('licence = "CC0-1.0"', "rsar run"),
        ("[clean]\nkeep_official_splits = true", "rsar run"),
        ("# a remark\n[review]\ntarget = 0.9", None),
    ],
)
def test_status_sees_an_edited_setting_that_shapes_the_release(leaking, rsar, lines, step):
    rsar("release", "-w", leaking.root)
    leaking.config_path.write_text(f"{leaking.config_path.read_text()}{lines}\n")
    assert next_step(leaking, rsar) == step
    rsar("release", "-w", leaking.root)
    assert next_step(leaking, rsar) is None


def test_status_sees_a_changed_class_and_a_deleted_newest_release(leaking, rsar, tmp_path):
    rsar("release", "-w", leaking.root)
    labels = tmp_path / "set/train/annfiles/b.txt"
    labels.write_text(re.sub("[a-z]+", "ferry", labels.read_text()))
    rsar("ingest", "-w", leaking.root)
    assert next_step(leaking, rsar) == "rsar run"
    rsar("release", "-w", leaking.root)
    shutil.rmtree(leaking.releases / "1.0.0")
    assert next_step(leaking, rsar) == "rsar run"
    rsar("release", "-w", leaking.root)
    shutil.rmtree(leaking.releases / "0.1.0")
    assert next_step(leaking, rsar) is None
