import json
from dataclasses import replace

import numpy as np
import pytest

pytest.importorskip("mmrotate", reason="needs the environment that `rsar detector install` builds")

import torch
import torchvision
from mmrotate.evaluation import eval_rbbox_map
from safetensors.torch import save_file

from rsar_builder.config import Config
from rsar_builder.errors import ModelError
from rsar_builder.geometry.boxes import corners, wrap
from rsar_builder.labelling.detector import network, restore, train, training
from rsar_builder.metrics import Boxes, Overlaps

CPU = torch.device("cpu")


def config(**settings):
    return Config(detector={"backbone": "none", "pixels": 64, "steps": 3, "batch": 2} | settings)


def first_images(samples, count):
    return replace(samples[samples.image < count], files=samples.files[:count])


@pytest.fixture(scope="module")
def trained(ships, tmp_path_factory):
    """Given people's boxes, since symmetry alone needs minutes to teach a network with no pretraining."""
    samples, truth = ships
    settings = config(steps=200, batch=4)
    return train(replace(samples, corrections=truth), settings, CPU, tmp_path_factory.mktemp("checkpoints"))


def test_training_teaches_headings(trained, ships):
    samples, truth = ships
    errors = wrap(trained.predict(samples).boxes[:, 4] - truth[:, 4])
    assert np.degrees(np.median(np.abs(errors))) < 25  # a guess is 45° off


def test_every_box_gets_one_prior_however_awkward(trained, ships):
    awkward = np.array([[0, 0, 128, 128], [60, 60, 60.5, 60.5], [0, 126, 128, 128], [-30, -30, 2, 2.0]])
    samples = first_images(ships[0], 3)[[0, 0, 0, 0]]
    found = trained.predict(replace(samples, horizontal=awkward, classes=np.full(4, "never seen", object)))
    assert (found.boxes.shape, found.spread.shape) == ((4, 5), (4, 3))
    assert np.isfinite(found.boxes).all()
    assert (found.spread > 0).all()


@pytest.mark.filterwarnings("error:std")
def test_images_with_no_box_are_searched_without_a_warning(trained, ships):
    samples, eager = first_images(ships[0], 3), replace(trained, confidence=0.05)
    found = eager.predict(samples[:0])
    assert (found.boxes.shape, found.spread.shape) == ((0, 5), (0, 3))
    assert len(found.detections.boxes) == len(eager.predict(samples).detections.boxes) > 0


@pytest.mark.parametrize("threshold", [0.3, 0.5])
def test_our_average_precision_is_mmrotates(trained, ships, threshold):
    samples, truth = ships
    found = trained.detect(samples.files)
    # Distinct scores, since mmrotate breaks ties by the order of its input.
    scores = found.scores + np.random.default_rng(0).random(len(found.scores)) * 1e-4
    # Never an image's first box: mmrotate forgets the difficult boxes of an image that has no other.
    difficult = (np.arange(len(truth)) % 5 == 0) & (np.diff(samples.image, prepend=-1) == 0)
    detections, annotations = [], []
    for image in range(len(samples.files)):
        detections.append([np.column_stack([found.boxes, scores])[found.image == image]])
        counted, ignored = (truth[(samples.image == image) & rows] for rows in (~difficult, difficult))
        labels = {"labels": np.zeros(len(counted)), "labels_ignore": np.zeros(len(ignored))}
        annotations.append({"bboxes": counted, "bboxes_ignore": ignored} | labels)
    theirs, _ = eval_rbbox_map(detections, annotations, iou_thr=threshold, logger="silent", nproc=1)
    true = Boxes.of(samples.image, corners(truth), "ship", difficult=difficult)
    ours = Overlaps(true, Boxes.of(found.image, corners(found.boxes), "ship", scores)).average_precision(
        threshold
    )
    assert 0 < theirs < 1
    assert ours["ship"][0] == pytest.approx(theirs, abs=1e-5)


def test_a_restored_engine_predicts_the_same(trained, ships):
    samples = first_images(ships[0], 2)
    tensors, settings = trained.state()
    restored = restore(tensors, json.loads(json.dumps(settings)), CPU)
    np.testing.assert_array_equal(restored.predict(samples).boxes, trained.predict(samples).boxes)


def test_a_killed_training_resumes_to_the_same_weights(ships, tmp_path, monkeypatch):
    whole = train(ships[0], config(steps=5), CPU, tmp_path / "whole").state()[0]
    monkeypatch.setattr(training, "_CHECKPOINT_SECONDS", 0)
    to_inputs, steps = network.to_inputs, []

    def killed_at_the_third_step(*arguments):
        steps.append(1)
        if len(steps) == 3:
            raise KeyboardInterrupt
        return to_inputs(*arguments)

    monkeypatch.setattr(network, "to_inputs", killed_at_the_third_step)
    with pytest.raises(KeyboardInterrupt):
        train(ships[0], config(steps=5), CPU, tmp_path / "killed")
    resumed = train(ships[0], config(steps=5), CPU, tmp_path / "killed").state()[0]
    assert len(steps) == 5 + 1
    torch.testing.assert_close(resumed, whole, rtol=0, atol=0)


def test_the_papers_preset_is_its_32_million_parameter_network(ships, tmp_path):
    samples = first_images(ships[0], 1)
    engine = train(samples, config(preset="paper", pixels=128, steps=1), CPU, tmp_path)
    assert sum(each.numel() for each in engine.model.parameters()) // 10**6 == 32
    assert np.isfinite(engine.predict(samples).boxes).all()


def test_a_round_class_is_detected_upright(ships, tmp_path):
    samples = first_images(ships[0], 4)
    engine = train(replace(samples, headless=~samples.headless), config(), CPU, tmp_path)
    torch.nn.init.constant_(engine.model.bbox_head.conv_cls.bias, 2.0)
    angles = engine.detect(samples.files[:1]).boxes[:, 4]
    assert len(angles)
    np.testing.assert_allclose(np.sin(2 * angles), 0, atol=1e-6)


def test_a_backbone_comes_from_a_folder_and_must_fit(ships, tmp_path):
    weights = torchvision.models.resnet18().state_dict()
    save_file(weights, tmp_path / "model.safetensors")
    engine = train(ships[0], config(backbone=str(tmp_path)), CPU, tmp_path / "small")
    torch.testing.assert_close(engine.state()[0]["backbone.conv1.weight"], weights["conv1.weight"])
    with pytest.raises(ModelError, match="not a ResNet-50"):
        train(ships[0], config(backbone=str(tmp_path), preset="paper"), CPU, tmp_path / "paper")


@pytest.mark.parametrize("name", ["", "absent"])
def test_a_missing_backbone_is_named(ships, tmp_path, name):
    with pytest.raises(ModelError, match=r"cannot be loaded.*\[detector\] backbone"):
        train(ships[0], config(backbone=str(tmp_path / name)), CPU, tmp_path)
