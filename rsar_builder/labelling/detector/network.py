"""Building mmrotate's detector from an architecture, and giving it pretrained weights."""

from collections.abc import Sequence
from dataclasses import asdict
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import torch
from mmengine import ConfigDict, DefaultScope
from mmrotate.registry import MODELS
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor

from rsar_builder.errors import ModelError
from rsar_builder.images.scene import Pixels
from rsar_builder.labelling.detector import plugin
from rsar_builder.labelling.detector.recipe import Design
from rsar_builder.labelling.mmrotate_environment import quiet_mmengine
from rsar_builder.labelling.team import has_bfloat16

# ImageNet's channel means and deviations, which the pretrained backbones expect.
_MEAN, _DEVIATION = (123.675, 116.28, 103.53), (58.395, 57.12, 57.375)
NMS_IOU = 0.1


def build(design: Design) -> Any:
    """An untrained detector. What is not set here has mmrotate's default, which is the paper's."""
    architecture, pixels = design.architecture, design.framing.pixels
    levels = len(architecture.reaches) + 1
    widest = 256 if architecture.depth >= 50 else 64
    stages = range(architecture.stages)
    head = {
        "num_classes": len(design.classes),
        "in_channels": architecture.channels,
        "feat_channels": architecture.channels,
        "stacked_convs": architecture.convolutions,
        "norm_cfg": {"type": "GN", "num_groups": architecture.channels // 8},
        "strides": [8 << level for level in range(levels)],
        "regress_ranges": list(pairwise([-1, *architecture.reaches, 1e8])),
        "center_sampling": True,
        "norm_on_bbox": True,
        "centerness_on_reg": True,
        "bbox_coder": {"type": "DistanceAnglePointCoder", "angle_version": "le90"},
    }
    if design.coder is None:
        detector: dict[str, Any] = {"type": "mmdet.FCOS"}
        head |= {"type": "RotatedFCOSHead", "loss_bbox": {"type": plugin.PortableRotatedIoULoss}}
    else:
        detector = {"type": "H2RBoxV2Detector", "crop_size": (pixels, pixels)}
        head |= {
            "type": plugin.UCRH2RBoxV2Head,
            "angle_coder": {"type": plugin.UCRCoder, **asdict(design.coder)},
            "loss_bbox": {"type": "mmdet.IoULoss"},
            "rotation_agnostic_classes": [design.classes.index(name) for name in design.round_classes],
        }
    config = ConfigDict(
        **detector,
        backbone={
            "type": "mmdet.ResNet",
            "depth": architecture.depth,
            "num_stages": architecture.stages,
            "strides": [2 if stage else 1 for stage in stages],
            "dilations": [1 for _ in stages],
            "out_indices": list(stages),
            "frozen_stages": 1,
            "norm_eval": architecture.frozen_statistics,
        },
        neck={
            "type": "mmdet.FPN",
            "in_channels": [widest << stage for stage in stages],
            "out_channels": architecture.channels,
            "start_level": 1,
            "num_outs": levels,
            "add_extra_convs": "on_output",
            "relu_before_extra_convs": True,
        },
        bbox_head=head,
        test_cfg={
            "nms_pre": 2000,
            "min_bbox_size": 0,
            "score_thr": 0.05,
            "nms": {"type": "nms_rotated", "iou_threshold": NMS_IOU},
            "max_per_img": 2000,
        },
    )
    with quiet_mmengine(), DefaultScope.overwrite_default_scope("mmrotate"):
        model = MODELS.build(config)
        model.init_weights()
    torch.nn.init.constant_(model.bbox_head.conv_reg.bias, architecture.first_guess)
    return model


def load_backbone(model: Any, name: str) -> None:
    """Loads a ResNet under torchvision's and timm's names, from a folder or from Hugging Face."""
    if name == "none":
        return
    folder = Path(name).expanduser()
    try:
        if folder.is_dir():
            tensors = load_file(folder / "model.safetensors")
        else:
            from huggingface_hub import hf_hub_download

            tensors = load_file(hf_hub_download(name, "model.safetensors"))
    except (OSError, ValueError, SafetensorError) as error:
        raise ModelError(
            f"The backbone {name} cannot be loaded: {error} "
            "Set [detector] backbone to a Hugging Face model, or to a folder that holds a model.safetensors."
        ) from error
    wanted = model.backbone.state_dict()
    if any(key not in tensors or tensors[key].shape != value.shape for key, value in wanted.items()):
        raise ModelError(
            f"The backbone {name} is not a ResNet-{model.backbone.depth} in timm's or torchvision's layout. "
            "Set [detector] backbone to one that is."
        )
    model.backbone.load_state_dict({key: tensors[key] for key in wanted})


def place(model: Any, device: torch.device) -> None:
    """Moves the model to `device`, with its convolutions in bfloat16 where that is fast.

    Autocast cannot wrap the whole model: mmrotate turns boxes with a matrix product, which would round
    their coordinates to 8 bits.
    """
    half = torch.autocast(device.type, torch.bfloat16, enabled=has_bfloat16(device))
    for part in (model.backbone, model.neck):
        part.forward = half(part.forward)
    head = half(model.bbox_head.forward)
    model.bbox_head.forward = lambda features: tuple(
        [level.float() for level in maps] for maps in head(features)
    )
    model.to(device).to(memory_format=torch.channels_last)


def to_inputs(windows: Sequence[Pixels], device: torch.device) -> Tensor:
    """Grey windows as the network's input (B, 3, H, W)."""
    grey = torch.from_numpy(np.stack(windows)).to(device)[..., None]
    mean, deviation = torch.tensor([_MEAN, _DEVIATION], device=device).unbind()
    return ((grey - mean) / deviation).movedim(-1, 1)
