import json

import cv2

from rsar_builder import pipeline
from rsar_builder.errors import WorkspaceError
from rsar_builder.simulation import CLASSES, write_source
from tests.simulated import ingest_scenes


def test_the_demo_beats_the_unchanged_boxes_and_does_no_work_twice(tmp_path, rsar):
    (tmp_path / "demo").mkdir()
    (tmp_path / "demo/rsar.toml").write_text("[labelling]\neffort = 0.1\n")
    arguments = ("demo", "-w", tmp_path / "demo", "--scenes", 40)
    result = json.loads(rsar(*arguments, "--json").stdout)
    scores = result["scores"]
    assert (scores["coverage"], scores["extra_boxes"]) == (1, 0)
    assert {each["group"] for each in scores["by_class"]} == set(CLASSES)
    assert len(scores["by_source"]) == 2
    for source in scores["by_source"]:
        assert source["labels"]["mean_iou"] > source["unchanged"]["mean_iou"] + 0.05
    assert cv2.imread(result["picture"]).shape[1] > 6 * 200
    assert f"{scores['mean_iou']:.3f}" in (tmp_path / "demo/report.html").read_text("utf-8")

    stamps = {path: path.stat().st_mtime_ns for path in (tmp_path / "demo").glob("[sm]*/**/*")}
    assert "report.html" in rsar(*arguments).stdout
    assert {path: path.stat().st_mtime_ns for path in stamps} == stamps
    assert not (tmp_path / "demo/releases/0.2.0").exists()


def test_the_demo_leaves_a_users_own_workspace_alone(workspace, rsar):
    ingest_scenes(workspace, images=2)
    settings = workspace.config_path.read_bytes()
    assert "-w DIR" in rsar("demo", "-w", workspace.root, status=1).stderr
    assert workspace.config_path.read_bytes() == settings


def test_the_demo_never_replaces_a_folder_that_it_did_not_make(tmp_path, rsar):
    (tmp_path / "demo-scenes").mkdir()
    (tmp_path / "demo-scenes/mine.txt").write_text("mine")
    rsar("demo", "-w", tmp_path, status=1)
    assert (tmp_path / "demo-scenes/mine.txt").read_text() == "mine"


def test_real_data_never_joins_the_demos_workspace(workspace, tmp_path, rsar, monkeypatch):
    def stop(*_, **__):
        raise WorkspaceError("stopped before the pipeline")

    with monkeypatch.context() as patch:
        patch.setattr(pipeline, "run", stop)
        rsar("demo", "-w", workspace.root, "--scenes", 2, status=1)
    mine = write_source(tmp_path / "mine", tmp_path / "truth", 2)
    settings = workspace.config_path.read_text()
    for command in ("run", "ingest"):
        assert "-w DIR" in rsar(command, mine.labels, "-w", workspace.root, status=1).stderr
    assert workspace.config_path.read_text() == settings
    rsar("ingest", "-w", workspace.root)

    workspace.config_path.write_text(f'{settings}\n[sources.mine]\npath = "../mine"\n')
    assert "-w DIR" in rsar("run", "-w", workspace.root, status=1).stderr
