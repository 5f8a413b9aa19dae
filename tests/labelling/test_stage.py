import json
import os
import shutil

import cv2
import numpy as np
import pytest

from rsar_builder.errors import ConfigError, ImageError, ModelError, WorkspaceError
from rsar_builder.evaluation import evaluate
from rsar_builder.geometry.boxes import from_horizontal
from rsar_builder.ingest import ingest, ingest_path
from rsar_builder.labelling.stage import label, train
from rsar_builder.labelling.ucr import CODERS
from rsar_builder.workspace import Workspace
from rsar_builder.workspace.inventory import read_labels


def scores(workspace, **choice):
    return evaluate(workspace.root, workspace.root.parent / "truth", **choice)


def configure(workspace, line):
    workspace.config_path.write_text(
        workspace.config_path.read_text().replace("[labelling]", f"[labelling]\n{line}")
    )
    workspace.reload_config()


def test_each_sources_style_is_found_and_every_box_gets_one_better_box(quick, add_scenes):
    boxes = add_scenes(quick, "envelopes").boxes + add_scenes(quick, "drawn", style="tight", seed=1).boxes
    train(quick)
    result = label(quick)
    assert {each.source: each.style for each in result.styles} == {"envelopes": "envelope", "drawn": "tight"}
    assert result.labelled == result.unreviewed == boxes
    for source, least in ("envelopes", 0.85), ("drawn", 0.78):
        scored = scores(quick, source=source)
        assert scored.extra_boxes == 0
        assert scored.mean_iou > least > scored.unchanged.mean_iou + 0.15
    assert result.expected_iou == pytest.approx(scores(quick).mean_iou, abs=0.05)


def test_tanks_are_found_to_be_round_and_a_setting_overrules_that(quick, add_scenes):
    add_scenes(quick, shares={"tank": 1, "aircraft": 1}, style="tight")
    train(quick)
    assert {each.class_name: each.style == "round" for each in label(quick).styles} == {
        "aircraft": False,
        "tank": True,
    }
    labels = read_labels(quick)
    kept = (labels.boxes == from_horizontal(labels.horizontal)).all(1)
    assert (kept == (labels.classes == "tank")).all()

    configure(quick, "round = {aircraft = true}")
    assert label(quick).labelled == (labels.classes == "aircraft").sum()
    np.testing.assert_array_equal(read_labels(quick).boxes, from_horizontal(labels.horizontal))


def test_a_misspelt_round_class_is_named(quick, add_scenes):
    add_scenes(quick, images=2)
    configure(quick, "round = {tnak = true}")
    with pytest.raises(ConfigError, match="tnak"):
        train(quick)


@pytest.mark.parametrize("style", ["envelope", "tight"])
def test_five_boxes_come_out_better_than_unchanged(workspace, add_scenes, style):
    source = add_scenes(workspace, images=5, style=style)
    coco = json.loads(source.labels.read_text())
    coco["annotations"] = list({each["image_id"]: each for each in coco["annotations"]}.values())
    source.labels.write_text(json.dumps(coco))
    ingest_path(workspace, source.labels, source.images, "sea")
    train(workspace)
    assert label(workspace).labelled == 5
    scored = scores(workspace)
    assert scored.mean_iou > 1.2 * scored.unchanged.mean_iou


def test_boxes_of_a_few_pixels_and_cut_ones_come_out_better_than_unchanged(quick, add_scenes):
    add_scenes(quick, "tiny", lengths=(4, 7))
    add_scenes(quick, "cut", images=40, size=48, lengths=(30, 43), seed=1)
    train(quick)
    label(quick)
    labels = read_labels(quick)
    assert (labels.horizontal[labels.source == "cut"] % 48 == 0).any(1).sum() >= 10
    for source in ("tiny", "cut"):
        scored = scores(quick, source=source)
        assert scored.mean_iou > scored.unchanged.mean_iou + 0.05


def test_a_seed_repeats_and_running_again_does_nothing(quick, add_scenes, tmp_path):
    add_scenes(quick, images=6)
    shutil.copytree(quick.root, tmp_path / "twin")
    first = train(quick)
    label(quick)
    assert not train(quick).changed
    assert label(quick).labelled == 0
    with Workspace(tmp_path / "twin") as twin:
        assert train(twin).model.read_bytes() == first.model.read_bytes()
        label(twin)
        np.testing.assert_array_equal(read_labels(twin).boxes, read_labels(quick).boxes)
        configure(twin, "seed = 1")
        assert train(twin).model.name != first.model.name


def test_a_few_new_images_use_the_model_at_hand_and_many_retrain_it(quick, add_scenes):
    add_scenes(quick)
    train(quick)
    label(quick)
    before = read_labels(quick)
    few = add_scenes(quick, "few", images=1, seed=1)
    assert not train(quick, sparingly=True).changed
    assert label(quick).labelled == few.boxes
    np.testing.assert_array_equal(read_labels(quick).boxes[: len(before)], before.boxes)
    add_scenes(quick, "many", seed=2)
    assert train(quick, sparingly=True).changed


def test_a_saved_model_labels_another_workspace(quick, add_scenes, tmp_path):
    add_scenes(quick)
    model = train(quick).model
    with Workspace.create(tmp_path / "elsewhere" / "workspace") as other:
        add_scenes(other, style="tight", seed=3)
        with pytest.raises(WorkspaceError, match="rsar train"):
            label(other)
        with pytest.raises(ModelError, match="not a model"):
            label(other, model=other.config_path)
        assert label(other, model=model).styles[0].style == "tight"
        assert label(other, model=model).labelled == 0
        assert not train(other, sparingly=True).changed
        assert scores(other).mean_iou > 0.78


def test_a_damaged_model_is_refused_and_training_makes_it_again(quick, add_scenes, tmp_path):
    add_scenes(quick, images=2)
    model = train(quick).model
    whole = model.read_bytes()
    model.write_bytes(whole[:-40_000] + b"\xff" * 40_000)
    with pytest.raises(ModelError, match=r"damaged.*rsar train"):
        label(quick)
    with pytest.raises(ModelError, match="not numbers"):
        label(quick, model=shutil.copy(model, tmp_path))
    assert train(quick, sparingly=True).changed
    assert model.read_bytes() == whole


def test_no_label_is_made_from_other_pixels_than_were_ingested(quick, add_scenes):
    source = add_scenes(quick, images=2)
    train(quick)
    shutil.rmtree(quick.cache)
    first, second = sorted(source.images.iterdir())
    original = first.read_bytes()
    for replace in (first.unlink, lambda: shutil.copy(second, first)):
        replace()
        with pytest.raises(ImageError, match=rf"{first.name} has changed or gone.*rsar ingest"):
            label(quick)
    first.write_bytes(original)
    os.utime(first, ns=(0, 0))
    assert label(quick).labelled == source.boxes


def test_corrections_move_the_other_boxes_and_are_never_overwritten(quick, add_scenes, decide):
    add_scenes(quick, style="tight")
    train(quick)
    label(quick)
    before = read_labels(quick)
    drawn = before.boxes[:30] + np.array([2, 0, 0, 0, 0])
    decide(quick, before.id[:30], drawn)
    label(quick)
    assert (read_labels(quick).boxes - before.boxes)[30:, 0] == pytest.approx(1.75, abs=0.25)
    assert train(quick).corrections == 30
    label(quick)
    np.testing.assert_array_equal(read_labels(quick).boxes[:30], drawn)


def test_the_audits_boxes_teach_nothing(quick, add_scenes, decide):
    add_scenes(quick, images=6)
    train(quick)
    label(quick)
    labels = read_labels(quick)
    decide(quick, labels.id[:10], labels.boxes[:10] + 2, audit=True)
    assert not train(quick).changed
    assert label(quick).labelled == 0


@pytest.mark.parametrize("coder", CODERS)
def test_every_coder_labels(quick, add_scenes, coder):
    configure(quick, f'coder = "{coder}"')
    add_scenes(quick, images=6)
    train(quick)
    label(quick)
    assert scores(quick).mean_iou > 0.82


@pytest.mark.parametrize("device", ["gpu", "cuda:99"])
def test_a_device_that_is_not_there_is_one_message(rsar, workspace, device):
    assert "--device" in rsar("train", "-w", workspace.root, "--device", device, status=1).stderr


def test_patches_spare_a_second_decoding_and_change_no_label(quick, add_scenes, tmp_path, monkeypatch):
    add_scenes(quick, size=(768, 768), images=4, lengths=(16, 24))
    shutil.copytree(quick.root, tmp_path / "bare", ignore=shutil.ignore_patterns("patches"))
    with Workspace(tmp_path / "bare") as bare:
        train(bare)
        label(bare)
        monkeypatch.delattr(cv2, "imdecode")
        train(quick)
        label(quick)
        np.testing.assert_array_equal(read_labels(quick).boxes, read_labels(bare).boxes)


def test_a_removed_source_leaves_no_pixels_in_the_cache(quick, add_scenes):
    add_scenes(quick, size=(512, 512), images=2, lengths=(16, 30))
    listed, packs = quick.config_path.read_text(), list(quick.patches.iterdir())
    add_scenes(quick, "private", size=(512, 512), images=2, lengths=(16, 30), seed=1)
    assert len(list(quick.patches.iterdir())) == 2
    quick.config_path.write_text(listed)
    quick.reload_config()
    ingest(quick)
    assert list(quick.patches.iterdir()) == packs
