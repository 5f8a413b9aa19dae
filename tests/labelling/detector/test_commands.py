import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

pytest.importorskip("mmrotate", reason="needs the environment that `rsar detector install` builds")

from mmengine import DefaultScope
from mmrotate.datasets import DOTADataset

from rsar_builder.config import read_config
from rsar_builder.formats.manifest import read_manifest
from rsar_builder.formats.parquet import read_contents
from rsar_builder.geometry.boxes import corners
from rsar_builder.labelling.detector.recipe import recipe_for
from rsar_builder.labelling.detector.training import coder_for
from rsar_builder.simulation import write_source
from rsar_builder.workspace import Workspace

BRIEF = '[detector]\nbackbone = "none"\npixels = 64\nsteps = {steps}\nbatch = 2\nconfidence = 0.01\n'


def scenes(folder, truth, images, seed=0):
    return write_source(
        folder, truth, images, seed=seed, size=(160, 128), shares={"ship": 2, "bridge": 1}, lengths=(24, 50)
    )


def workspace_in(folder, steps=3):
    folder.mkdir()
    (folder / "rsar.toml").write_text(BRIEF.format(steps=steps))
    return folder


@pytest.fixture(scope="module")
def finished(rsar, tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    source, root = scenes(folder / "source", folder / "truth", 6), workspace_in(folder / "workspace", 30)
    result = json.loads(rsar("run", source.labels, "-w", root, "--engine", "detector", "--json").stdout)
    return source, root, result


def test_a_run_labels_every_box_once_and_releases_no_detection(finished):
    source, root, result = finished
    assert result["label"]["labelled"] == source.boxes
    assert result["label"]["candidates"] > 0
    assert len(read_contents(root / "releases" / "0.1.0").boxes) == source.boxes


def test_mmrotates_loader_gets_every_box_of_a_release(finished):
    release = finished[1] / "releases" / "0.1.0"
    contents, classes = read_contents(release), read_manifest(release).classes
    pipeline = [
        {"type": "mmdet.LoadImageFromFile"},
        {"type": "mmdet.LoadAnnotations", "with_bbox": True, "box_type": "qbox"},
        {"type": "ConvertBoxType", "box_type_mapping": {"gt_bboxes": "rbox"}},
    ]
    loaded = {}
    with DefaultScope.overwrite_default_scope("mmrotate"):
        for split in contents.splits():
            paths = {"ann_file": "annfiles", "data_prefix": {"img_path": "images"}}
            dataset = DOTADataset(
                data_root=str(release / split), metainfo={"classes": classes}, pipeline=pipeline, **paths
            )
            loaded |= {dataset[row]["img_id"]: dataset[row] for row in range(len(dataset))}
    assert len(loaded) == len(contents.images)
    for image, rows in contents.by_image():
        item, boxes = loaded[image.stem], contents.boxes[rows]
        assert item["ori_shape"] == (image.height, image.width)
        assert [classes[label] for label in item["gt_bboxes_labels"]] == list(boxes.classes)
        apart = corners(item["gt_bboxes"].tensor)[:, :, None] - corners(boxes.boxes)[:, None]
        assert np.linalg.norm(apart, axis=3).min(2).max() < 0.1


def test_another_confidence_searches_again_without_training(rsar, finished):
    root = Path(shutil.copytree(finished[1], finished[1].with_name("stricter")))
    settings = root / "rsar.toml"
    settings.write_text(settings.read_text().replace("confidence = 0.01", "confidence = 1"))
    result = json.loads(rsar("run", "-w", root, "--json").stdout)
    assert not result["train"]["changed"]
    assert finished[2]["label"]["candidates"] > 0
    with Workspace(root) as workspace:
        assert workspace.database.execute("SELECT count(*) FROM candidates").fetchone() == (0,)


def test_two_processes_train_one_model_and_label_every_box_once(finished, tmp_path):
    source, root = finished[0], workspace_in(tmp_path / "workspace")
    torchrun = [
        sys.executable,
        "-m",
        "torch.distributed.run",
        "--standalone",
        "--local-addr=127.0.0.1",
        "--nproc-per-node=2",
    ]
    command = [
        "-m",
        "rsar_builder",
        "run",
        source.labels,
        "-w",
        root,
        "--engine",
        "detector",
        "--device",
        "cpu",
        "--json",
    ]
    done = subprocess.run(torchrun + command, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout)["label"]["labelled"] == source.boxes
    with Workspace(root) as workspace:
        counts = workspace.database.execute("SELECT count(*), count(DISTINCT object_id) FROM proposals")
        assert counts.fetchone() == (source.boxes, source.boxes)
    assert len(list((root / "models").iterdir())) == 1


def test_the_comparison_scores_the_papers_five_methods_and_keeps_their_training(rsar, tmp_path):
    for seed, split in enumerate(["train", "test"]):
        folder = tmp_path / "set" / split
        scenes(folder, folder / "annfiles", 2, seed).labels.unlink()
    root = workspace_in(tmp_path / "workspace")
    scores = json.loads(rsar("detector", "compare", tmp_path / "set", "-w", root, "--json").stdout)
    assert [each.pop("method") for each in scores] == ["fcos", "acm", "psc", "ucr2", "ucr3"]
    assert all(list(each) == ["ap50", "ap75", "map"] for each in scores)
    again = rsar("detector", "compare", "-w", root, "--method", "ucr3")
    assert "UCR 3D" in again.stdout
    assert "Training" not in again.stderr
    assert "val split" in rsar("detector", "compare", "-w", root, "--split", "val", status=1).stderr


def test_the_comparison_refuses_labels_that_are_not_truth(rsar, finished):
    assert "needs rotated truth" in rsar("detector", "compare", "-w", finished[1], status=1).stderr


@pytest.mark.parametrize(
    ("name", "weight", "m_invalid"), [("rsar", 0.05, 0.2), ("dota", 0.03, 0.2), ("hrsc", 0.05, 0.1)]
)
def test_the_configs_hold_the_papers_settings(name, weight, m_invalid):
    config = read_config(Path(__file__).parents[3] / "configs" / f"{name}.toml")
    coder, recipe = coder_for("ucr3", config), recipe_for(config.detector)
    assert (coder.unit_circle_weight, coder.m_invalid) == (weight, m_invalid)
    assert (recipe.architecture.depth, recipe.batch, recipe.learning_rate, recipe.steps) == (
        50,
        2,
        5e-5,
        None,
    )
    assert coder_for("psc", config).unit_circle_weight == 0
