import json
import shutil
import subprocess
import sys

import cv2
import numpy as np
import pytest

from rsar_builder.evaluation import evaluate
from rsar_builder.geometry.boxes import corners, from_horizontal
from rsar_builder.geometry.overlap import paired_iou
from rsar_builder.release import release
from rsar_builder.simulation import simulate_scene
from rsar_builder.workspace import Workspace
from tests.simulated import ingest_scenes, label_near_truth


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """A folder with `workspace`, its release and `truth`."""
    folder = tmp_path_factory.mktemp("built")
    with Workspace.create(folder / "workspace") as workspace:
        ingest_scenes(workspace, style="tight")
        label_near_truth(workspace)
        release(workspace)
    return folder


def write_dota(path, boxes, name="ship"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(f"{' '.join(map(str, each.flat))} {name} 0\n" for each in corners(boxes)))


def test_a_workspace_its_release_and_the_dota_files_score_alike(built, tmp_path):
    released = built / "workspace/releases/0.1.0"
    shutil.copytree(released, tmp_path / "dota", ignore=shutil.ignore_patterns("*.json", "*.parquet"))
    results = [
        evaluate(labels, built / "truth") for labels in (built / "workspace", released, tmp_path / "dota")
    ]
    assert 0.6 < results[0].mean_iou < 0.95
    assert [each.mean_iou for each in results] == pytest.approx([results[0].mean_iou] * 3)
    assert [each.unchanged_is_envelope for each in results] == [False, False, True]


def test_unchanged_is_the_box_that_the_source_drew(built):
    scenes = [simulate_scene((0, index)) for index in range(12)]
    iou = np.concatenate([paired_iou(from_horizontal(scene.tight), scene.boxes) for scene in scenes])
    result = evaluate(built / "workspace", built / "truth")
    assert result.unchanged.mean_iou == pytest.approx(iou.mean(), abs=0.002)
    for groups in (result.by_class, result.by_size, result.by_angle, result.by_source):
        assert sum(each.labels.boxes for each in groups) == len(iou)


def test_it_agrees_with_the_independent_scorer(real_data, tmp_path, rsar):
    """Real truth, with labels that are disturbed, missing, extra, and absent for whole images."""
    rng, truth, labels = np.random.default_rng(0), real_data / "truth/ssdd", tmp_path / "labels"
    labels.mkdir()
    for path in sorted(truth.glob("*.txt"))[::2]:
        points = np.loadtxt(path, usecols=range(8), ndmin=2)
        points = np.repeat(points, rng.choice(3, len(points), p=[0.1, 0.85, 0.05]), 0)
        rows = points + rng.normal(0, 1.5, points.shape)
        (labels / path.name).write_text("".join(f"{' '.join(map(str, row))} ship 0\n" for row in rows))
    for only in ([], ["--only", real_data / "truth/ssdd-test.list"]):
        scorer = [sys.executable, real_data.parent / "score.py", labels, truth, *only]
        expected = json.loads(subprocess.check_output(scorer))
        result = json.loads(rsar("evaluate", labels, "--truth", truth, "--json", *only).stdout)
        assert result["median_angle_error"] == pytest.approx(expected.pop("median_angle_error"), abs=0.02)
        assert {key: result[key] for key in expected} == pytest.approx(expected, abs=6e-5)


def test_groups_and_counts_of_a_worked_example(tmp_path):
    small, large = [20, 20, 10, 5, 0], [200, 200, 100, 20, np.radians(50)]
    write_dota(tmp_path / "truth/a.txt", [small, large])
    write_dota(tmp_path / "truth/b.txt", [small, large])
    write_dota(tmp_path / "labels/a.txt", [[20, 20, 10, 3, 0], large, [400, 0, 5, 5, 0]], "Ship")
    result = evaluate(tmp_path / "labels", tmp_path / "truth")
    assert (result.boxes, result.coverage, result.extra_boxes) == (2, 0.5, 1)
    sizes = {each.group: each.labels.mean_iou for each in result.by_size}
    assert sizes == pytest.approx({"0 to 16 px": 0.6, "32 to 96 px": 1})
    assert [each.group for each in result.by_angle] == ["0 to 5°", "30 to 45°"]
    assert (result.precision.ap50, result.precision.ap75) == pytest.approx((2 / 3, 6 / 11 / 3))
    assert (result.worst[0].image, result.worst[0].x, result.worst[0].iou) == ("a", 20, pytest.approx(0.6))


def test_the_command_draws_the_worst_cases_and_shows_the_baseline(built, rsar, tmp_path):
    result = rsar("evaluate", built / "workspace/releases/0.1.0", "--truth", built / "truth", "--cases", 7)
    assert "unchanged" in result.stdout
    assert "envelope" not in result.stdout
    picture = cv2.imread(tmp_path / "worst-cases.png").astype(int)
    assert picture.shape[0] > 2 * 224
    assert (np.ptp(picture, axis=2) > 100).mean() > 0.005


def test_dota_files_alone_say_what_is_missing(built, rsar, tmp_path):
    shutil.copytree(built / "truth", tmp_path / "labels")
    output = rsar("evaluate", "labels", "--truth", built / "truth").stdout
    assert "the truth's envelope" in output
    assert "--images" in output
    rsar("evaluate", "labels", "--truth", built / "truth", "--images", built / "scenes")
    assert (tmp_path / "worst-cases.png").exists()


def test_tiles_are_scored_against_the_truth_of_their_scene(workspace, tmp_path):
    workspace.config_path.write_text("[release]\ntile = 256\noverlap = 100\ntile_above = 300\n")
    ingest_scenes(workspace, images=2, size=700, lengths=(20, 60))
    label_near_truth(workspace)
    released = release(workspace)
    whole = evaluate(workspace.root, tmp_path / "truth")
    tiled = evaluate(released.path, tmp_path / "truth", picture=tmp_path / "worst.png")
    assert sum(each.boxes for each in released.splits.values()) > whole.boxes
    assert (tiled.boxes, tiled.extra_boxes, tiled.picture) == (whole.boxes, 0, tmp_path / "worst.png")
    assert (tiled.mean_iou, tiled.unchanged.mean_iou) == pytest.approx(
        (whole.mean_iou, whole.unchanged.mean_iou)
    )


def test_a_source_whose_stems_were_taken_is_scored_by_its_own_names(workspace, tmp_path):
    ingest_scenes(workspace, "first", 3)
    (tmp_path / "truth").rename(tmp_path / "first-truth")
    second = ingest_scenes(workspace, "second", 3, size=200)
    shutil.copytree(second.truth, tmp_path / "second-truth")
    stems = [
        stem for (stem,) in workspace.database.execute("SELECT stem FROM images WHERE source = 'second'")
    ]
    for stem, path in zip(stems, sorted(second.truth.iterdir()), strict=True):
        path.rename(path.with_stem(stem))
    shutil.copytree(tmp_path / "first-truth", second.truth, dirs_exist_ok=True)
    label_near_truth(workspace, noise=0)
    assert "--source" in evaluate(workspace.root, tmp_path / "second-truth").notes[0]
    assert evaluate(workspace.root, tmp_path / "second-truth", source="second").mean_iou > 0.99


def test_a_list_may_hold_file_names_and_be_saved_on_windows(built, tmp_path):
    (tmp_path / "only.txt").write_bytes(b"\xef\xbb\xbfscene0_00001\r\n\r\nimages\\scene0_00002.PNG\r\n")
    result = evaluate(built / "workspace", built / "truth", only=tmp_path / "only.txt")
    assert result.boxes == sum(len(simulate_scene((0, index)).boxes) for index in (1, 2))


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"labels/b.txt": ""}, "must have its image's stem"),
        ({"labels/a.txt": "1 2 3 ship\n"}, "a.txt, line 1"),
        ({"labels/a.txt": "0 0 1e308 0 1e308 1 0 1 ship\n"}, "a.txt has a coordinate beyond"),
        ({"labels/a.json": ""}, "no DOTA text files"),
        ({"labels/1/annfiles/a.txt": "", "labels/2/annfiles/a.txt": ""}, "label the same image"),
    ],
)
def test_labels_that_cannot_be_scored_are_named(tmp_path, rsar, files, message):
    write_dota(tmp_path / "truth/a.txt", [20, 20, 10, 5, 0])
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert message in rsar("evaluate", "labels", "--truth", "truth", status=1).stderr


def test_empty_labels_score_zero(tmp_path, rsar):
    write_dota(tmp_path / "truth/a.txt", [20, 20, 10, 5, 0])
    write_dota(tmp_path / "labels/a.txt", [])
    result = json.loads(rsar("evaluate", "labels", "--truth", "truth", "--json").stdout)
    assert (result["mean_iou"], result["median_angle_error"], result["precision"]["map"]) == (0, None, 0)


def test_an_unlabelled_workspace_says_what_to_run(workspace, rsar):
    source = ingest_scenes(workspace, images=2)
    assert "rsar label" in rsar("evaluate", workspace.root, "--truth", source.truth, status=1).stderr


def test_the_picture_never_lands_inside_a_release(built, rsar, monkeypatch):
    monkeypatch.chdir(built / "workspace/releases/0.1.0")
    assert "--worst" in rsar("evaluate", ".", "--truth", built / "truth", status=1).stderr


def test_yolo_files_are_not_scored_as_pixels(built, tmp_path, rsar):
    (tmp_path / "scene0_00000.txt").write_text("5 0.05 0.22 0.24 0.18 0.25 0.36 0.06 0.4\n")
    assert "as YOLO files do" in rsar("evaluate", built / "workspace", "--truth", tmp_path, status=1).stderr
