"""Looking at chips with the two networks: first for the heading, then along the object."""

import math
from dataclasses import dataclass
from importlib.resources import as_file, files
from typing import Any

import torch
from torch import Tensor, nn

from rsar_builder.labelling.chip.chips import cut_chips
from rsar_builder.labelling.chip.networks import AlongNetwork, HeadingNetwork
from rsar_builder.labelling.engine import Prior, Samples
from rsar_builder.labelling.fit import Measurement, fit
from rsar_builder.labelling.model_file import read_model
from rsar_builder.labelling.pose import average, long_side_first, to_boxes
from rsar_builder.labelling.team import has_bfloat16
from rsar_builder.labelling.ucr import named_coder

START_MODEL = "start.safetensors"
_HEADING_SPREAD = (0.15, 0.15, 0.07)  # of the first pass's log w, log h and θ
_HEADING_VIEWS = ((0, math.pi / 2, math.pi, -math.pi / 2), (1, -1, 1, -1), (1, 1, 1, 1))
_CHIPS_AT_ONCE = {"cpu": 64, "cuda": 4096}  # a CPU is fastest while a batch fits its cache


class ChipEngine(nn.Module):
    def __init__(self, coder: str, device: torch.device, m_invalid: float = 0.2) -> None:
        super().__init__()
        self.coder, self.device = coder, device
        self.heading = HeadingNetwork(named_coder(coder, m_invalid))
        self.along = AlongNetwork()
        self.heading.low_precision = self.along.low_precision = has_bfloat16(device)
        self.to(device, memory_format=torch.channels_last).eval()

    @property
    def batch(self) -> int:
        return _CHIPS_AT_ONCE[self.device.type]

    def state(self) -> tuple[dict[str, Tensor], dict[str, Any]]:
        return self.state_dict(), {"coder": self.coder}

    def start_from(self, other: "ChipEngine") -> None:
        """Takes the weights of an engine with a two-dimensional coder, whatever this one's is."""
        tensors = other.state_dict()
        axes = self.heading.coder.encode(torch.tensor([0, math.pi / 4], device=self.device))
        for name in ("heading.last.weight", "heading.last.bias"):
            tensors[name] = torch.cat([tensors[name][:3], axes.T @ tensors[name][3:]])
        self.load_state_dict(tensors)

    @torch.no_grad()
    def first_pass(self, chips: Tensor) -> tuple[Tensor, Tensor]:
        views = torch.tensor(_HEADING_VIEWS, device=self.device)
        seen = [
            self.heading.look(part, *views[:, None].expand(-1, len(part), -1))
            for part in chips.split(self.batch)
        ]
        poses, _ = average(torch.cat([each.poses for each in seen]))
        return poses, torch.cat([each.roundness for each in seen]).mean(1)

    def crops(self, chips: Tensor, measured: Measurement) -> Tensor:
        poses = self.first_pass(chips)[0]
        return fit(poses, poses.new_tensor(_HEADING_SPREAD).expand(len(poses), -1), measured).poses

    @torch.no_grad()
    def second_pass(self, chips: Tensor, crops: Tensor) -> tuple[Tensor, Tensor]:
        signs = crops.new_tensor([[1, 1], [-1, 1], [-1, -1], [1, -1]])
        seen = [
            self.along.look(part, along[:, None].expand(-1, len(signs), -1), signs.expand(len(part), -1, -1))
            for part, along in zip(chips.split(self.batch), crops.split(self.batch), strict=True)
        ]
        return torch.cat([each[0].mean(1) for each in seen]), torch.cat(
            [each[1].mean(1) for each in seen]
        ).exp()

    def predict(self, samples: Samples) -> Prior:
        poses, spreads, start = [torch.empty(0, 5)], [torch.empty(0, 3)], 0
        for chips in cut_chips(samples, 4096):
            chips = chips.to(self.device)
            measured = Measurement.of(samples[start : start + len(chips)]).to(self.device)
            start += len(chips)
            pose, spread = self.second_pass(chips, self.crops(chips, measured))
            poses.append(long_side_first(pose).cpu())
            spreads.append(torch.where(pose[:, 3:4] > pose[:, 2:3], spread[:, [1, 0, 2]], spread).cpu())
        return Prior(to_boxes(torch.cat(poses), samples.horizontal), torch.cat(spreads).double().numpy())


def restore(tensors: dict[str, Tensor], settings: dict[str, Any], device: torch.device) -> ChipEngine:
    engine = ChipEngine(settings["coder"], device)
    engine.load_state_dict(tensors)
    return engine


def start_engine(device: torch.device) -> ChipEngine:
    """The shipped model, which has seen simulated scenes only."""
    with as_file(files(__package__) / START_MODEL) as path:
        saved = read_model(path)
    return restore(saved.tensors, saved.settings, device)
