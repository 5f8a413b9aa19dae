import math
from pathlib import Path

import numpy as np
import pytest

pytest.importorskip("mmrotate", reason="needs the environment that `rsar detector install` builds")

import torch
from hypothesis import given
from hypothesis import strategies as st
from mmengine import Config, DefaultScope
from mmengine.runner import Runner
from mmengine.structures import InstanceData
from mmrotate.models.task_modules.coders import PSCCoder
from mmrotate.registry import MODELS
from mmrotate.structures import RotatedBoxes

from rsar_builder.geometry.boxes import corners
from rsar_builder.geometry.overlap import paired_iou
from rsar_builder.labelling.detector.plugin import PortableRotatedIoULoss, UCRCoder

CONFIGS = Path(__file__).parents[3] / "configs" / "mmrotate"
CELLS, STRIDE = 8, 8
TURN = 1.0
PLAIN = {"unit_circle_weight": 0.0, "m_invalid": 0.0}


def head(kind, coder, **more):
    settings = {
        "type": kind,
        "num_classes": 2,
        "in_channels": 32,
        "feat_channels": 32,
        "strides": [STRIDE],
        "regress_ranges": [(-1, 1e8)],
        "angle_coder": coder,
        "bbox_coder": {"type": "DistanceAnglePointCoder", "angle_version": "le90"},
        "loss_bbox": {"type": "mmdet.IoULoss" if "H2RBox" in kind else "PortableRotatedIoULoss"},
    }
    with DefaultScope.overwrite_default_scope("mmrotate"):
        return MODELS.build(settings | more)


def three_views(**fields):
    """One 40 × 24 box in the middle, as H2RBoxV2Detector hands it to its head."""
    return [
        InstanceData(
            bboxes=RotatedBoxes(torch.tensor([[32.0, 32, 40, 24, angle]])),
            labels=torch.tensor([1]),
            bid=torch.tensor([number]),
            **{name: torch.tensor([value]) for name, value in fields.items()},
        )
        for angle, number in [(0, 1.2), (TURN, 1.4), (0, 1.6)]
    ]


def maps(m=None, dimensions=2):
    """Class scores, distances, angle points and centredness. `m` gives one point for each view."""
    random = torch.Generator().manual_seed(0)
    levels = [torch.randn(3, channels, CELLS, CELLS, generator=random) for channels in (2, 4, dimensions, 1)]
    levels[1] = 12 + levels[1]
    if m is not None:
        levels[2] = torch.as_tensor(m)[..., None, None].repeat(1, 1, CELLS, CELLS)
    return [[level.requires_grad_()] for level in levels]


def on_circle(*angles):
    return [[math.cos(2 * angle), math.sin(2 * angle)] for angle in angles]


def losses(m, kind="UCRH2RBoxV2Head", **fields):
    return head(kind, {"type": "UCRCoder"}).loss_by_feat(*maps(m), three_views(**fields), [])


def test_three_dimensions_code_angles_as_mmrotates_psc_does():
    ours, theirs = UCRCoder(dimensions=3), PSCCoder("le90", dual_freq=False, num_step=3, thr_mod=0)
    angles, points = torch.linspace(-1.5, 1.5, 31)[:, None], maps(dimensions=3)[2][0].reshape(-1, 3)
    torch.testing.assert_close(ours.encode(angles), theirs.encode(angles))
    torch.testing.assert_close(ours.decode(points, keepdim=True), theirs.decode(points, keepdim=True))


@pytest.mark.parametrize(
    ("ours", "theirs", "more"),
    [
        ("UCRH2RBoxV2Head", "H2RBoxV2Head", {}),
        ("UCRH2RBoxV2Head", "H2RBoxV2Head", {"rotation_agnostic_classes": [1]}),
        ("UCRH2RBoxV2Head", "H2RBoxV2Head", {"use_reweighted_loss_bbox": True}),
        ("UCRFCOSHead", "RotatedFCOSHead", {}),
    ],
)
def test_without_the_constraint_the_losses_are_mmrotates_own(ours, theirs, more):
    psc = {"type": "PSCCoder", "angle_version": "le90", "dual_freq": False, "num_step": 3, "thr_mod": 0}
    expected = head(theirs, psc, **more).loss_by_feat(*maps(dimensions=3), three_views(), [])
    extended = head(ours, {"type": "UCRCoder", "dimensions": 3, **PLAIN}, **more)
    found = extended.loss_by_feat(*maps(dimensions=3), three_views(), [])
    for name, loss in found.items():
        assert loss.item() == pytest.approx(expected[name].item() if name in expected else 0, rel=2e-3), name


@pytest.mark.parametrize("kind", ["UCRH2RBoxV2Head", "UCRFCOSHead"])
def test_the_unit_circle_loss_is_weighted_and_counts_points_on_objects_only(kind):
    outputs = maps([[1.0, 1.0]] * 3)
    outputs[2][0].data[..., 0, 0] = 100
    found = head(kind, {"type": "UCRCoder"}).loss_by_feat(*outputs, three_views(), [])
    assert found["loss_unit_circle"].item() == pytest.approx(0.05 * abs(1 - 2))


@pytest.mark.parametrize("kind", ["UCRH2RBoxV2Head", "UCRFCOSHead"])
def test_in_the_invalid_region_only_the_unit_circle_loss_moves_a_box(kind):
    outputs = maps([[0.3, 0.1]] * 3)
    found = head(kind, {"type": "UCRCoder"}).loss_by_feat(*outputs, three_views(), [])
    unit_circle = found.pop("loss_unit_circle")
    sum(found.values()).backward(retain_graph=True)
    assert not outputs[1][0].grad.any()
    assert not outputs[2][0].grad.any()
    unit_circle.backward()
    assert (outputs[2][0].grad[..., 4, 4] < 0).all()


def test_symmetry_is_met_by_an_angle_that_turns_and_flips_with_the_image():
    assert losses(on_circle(0.9, 0.9 + TURN, -0.9))["loss_symmetry_ss"].item() == pytest.approx(0, abs=1e-6)
    stuck = losses(on_circle(0.3, 0.3, 0.3))["loss_symmetry_ss"].item()
    assert stuck == pytest.approx((TURN - 0.05) + 0.05 * (0.6 - 0.05))


def test_an_object_with_no_angle_teaches_no_symmetry():
    assert losses(on_circle(0.3, 0.3, 0.3), headless=True)["loss_symmetry_ss"] == 0
    assert losses([*on_circle(0.3, 0.3), [0.1, 0.1]])["loss_symmetry_ss"] == 0


def test_only_a_persons_box_teaches_its_angle_directly():
    askew = on_circle(0.3, TURN + 0.3, 0.3)
    assert losses(askew, rotated=True)["loss_angle"].item() == pytest.approx(0.3 - 0.05)
    assert losses(askew)["loss_angle"] == 0
    assert losses(askew, rotated=True, headless=True)["loss_angle"] == 0


@pytest.mark.parametrize(("q", "side"), [(1.0, 70 / math.sqrt(2)), (2.0, 50 / math.sqrt(2))])
def test_the_box_loss_draws_around_a_prediction_in_its_sources_style(q, side):
    extended = head("UCRH2RBoxV2Head", {"type": "UCRCoder"})
    drawn = []
    extended.loss_bbox.register_forward_pre_hook(lambda _, boxes: drawn.append(boxes[0]))
    outputs = maps(on_circle(*np.array([0, TURN, 0]) + math.pi / 4))
    outputs[1] = [torch.tensor([20.0, 15, 20, 15])[:, None, None].expand(3, 4, CELLS, CELLS)]
    extended.loss_by_feat(*outputs, three_views(q=q), [])
    np.testing.assert_allclose((drawn[0][:, 2:] - drawn[0][:, :2]).detach(), side, rtol=1e-4)


def test_a_batch_without_objects_has_finite_losses():
    views = [view[:0] for view in three_views()]
    found = head("UCRH2RBoxV2Head", {"type": "UCRCoder"}).loss_by_feat(*maps(), views, [])
    assert sum(found.values()).isfinite()


boxes = st.tuples(*[st.floats(-3, 3)] * 2, *[st.floats(1, 9)] * 2, st.floats(-1.5, 1.5))


@given(boxes, boxes)
def test_the_portable_iou_is_shapelys(first, second):
    # Exactly collinear sides, which a network never predicts, are beyond mmcv's intersection.
    pred = (torch.tensor([first]) + 0.0137).requires_grad_()
    loss = PortableRotatedIoULoss()(pred, torch.tensor([second]), torch.ones(1), 1.0)
    loss.backward()
    assert math.exp(-loss.item()) == pytest.approx(paired_iou(pred.detach(), [second])[0], abs=1e-3)
    assert pred.grad.isfinite().all()


@pytest.mark.parametrize("name", ["h2rbox_v2_ucr_dota", "h2rbox_v2_ucr_hrsc", "fcos_ucr_dota"])
def test_the_configs_build_their_heads(name):
    config = Config.fromfile(CONFIGS / f"{name}.py")
    with DefaultScope.overwrite_default_scope("mmrotate"):
        built = MODELS.build(config.model.bbox_head)
    assert built.conv_angle.out_channels == 2
    assert built.angle_coder.coder.m_invalid == (0.1 if "hrsc" in name else 0.2)


def test_mmrotates_own_runner_trains_a_config_through_custom_imports(tmp_path):
    import cv2

    for folder in ("images", "annfiles"):
        (tmp_path / "train" / folder).mkdir(parents=True)
    cv2.imwrite(
        str(tmp_path / "train/images/a.jpg"),
        np.random.default_rng(0).integers(255, size=(90, 120), dtype="u1"),
    )
    line = " ".join(map(str, corners([60, 45, 50, 20, 0.4]).ravel()))
    (tmp_path / "train/annfiles/a.txt").write_text(f"{line} bridge 0\n")
    config = Config.fromfile(CONFIGS / "h2rbox_v2_ucr_rsar.py")
    steps = {step["type"]: step for step in config.train_dataloader.dataset.pipeline}
    steps["mmdet.Resize"]["scale"] = steps["mmdet.Pad"]["size"] = config.model.crop_size = (128, 128)
    config.model.backbone.init_cfg = config.val_cfg = config.val_dataloader = config.val_evaluator = None
    config.train_dataloader.update(num_workers=0, persistent_workers=False)
    config.train_dataloader.dataset.data_root = config.work_dir = str(tmp_path)
    config.train_cfg.max_epochs = 1
    config.default_hooks.checkpoint = None
    runner = Runner.from_cfg(config)
    runner.train()
    assert 0 < runner.message_hub.get_scalar("train/loss_unit_circle").current() < 1
