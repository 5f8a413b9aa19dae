"""Looking at chips with the two networks: first for the heading, then along the object."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from importlib.resources import as_file, files
from typing import Any

import torch
from torch import Tensor, nn

from rsar_builder.images.parallel import map_ahead
from rsar_builder.labelling.chip.chips import cut_chips
from rsar_builder.labelling.chip.networks import AlongNetwork, HeadingNetwork
from rsar_builder.labelling.chip.optimise import repeatable
from rsar_builder.labelling.engine import Prior, Samples
from rsar_builder.labelling.fit import Measurement, fit
from rsar_builder.labelling.model_file import read_model
from rsar_builder.labelling.pose import average, long_side_first, to_boxes
from rsar_builder.labelling.team import has_bfloat16
from rsar_builder.labelling.ucr import named_coder

START_MODEL = "start.safetensors"
_HEADING_SPREAD = (0.15, 0.15, 0.07)  # of the first pass's log w, log h and θ
_HEADING_VIEWS = ((0.0, 1, 1), (math.pi / 2, -1, 1))  # rotation, mirror and zoom
_CROP_NOISE = 0.03  # a crop that met the source's box exactly would give the second pass its answer
_MIRRORS = ((1, 1), (-1, 1), (-1, -1), (1, -1))
# Their mirrors, and their weight against all before. The first round looks least well, so it counts half.
_LATER_ROUNDS = ((_MIRRORS[1:2], 2 / 3), (_MIRRORS[2:], 4 / 7))
_SPREAD_SCALE = (1, 1, 1.4)  # the boxes that teach the spread show only part of an angle's error
_CHIPS_AT_ONCE = {"cpu": 128, "cuda": 512}  # a CPU is fastest while a batch fits its cache


class ChipEngine(nn.Module):
    def __init__(self, coder: str, device: torch.device, m_invalid: float = 0.2) -> None:
        super().__init__()
        self.coder, self.device = coder, device
        self.heading = HeadingNetwork(named_coder(coder, m_invalid))
        self.along = AlongNetwork()
        self.heading.low_precision = self.along.low_precision = has_bfloat16(device)
        self.to(device, memory_format=torch.channels_last).eval()  # type: ignore[call-overload]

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
    def first_pass(self, chips: Tensor, views: int = len(_HEADING_VIEWS)) -> tuple[Tensor, Tensor]:
        """Poses (N, 5) from the pixels alone, and the logit (N,) of each object's being round."""
        turns = torch.tensor(_HEADING_VIEWS[:views], device=self.device).T[:, None]
        seen = [self.heading.look(part, *turns.expand(-1, len(part), -1)) for part in chips.split(self.batch)]
        poses, _ = average(torch.cat([each.poses for each in seen]))
        return poses, torch.cat([each.roundness for each in seen]).mean(1)

    def crops(self, chips: Tensor, measured: Measurement, views: int = len(_HEADING_VIEWS)) -> Tensor:
        """The first pass's poses, fitted to the source's boxes: where the second pass looks."""
        poses, _ = self.first_pass(chips, views)
        measured = replace(measured, noise=measured.noise.clamp(min=_CROP_NOISE))
        return long_side_first(
            fit(poses, poses.new_tensor(_HEADING_SPREAD).expand(len(poses), -1), measured).poses
        )

    @torch.no_grad()
    def second_pass(
        self, chips: Tensor, crops: Tensor, log_diagonal: Tensor, mirrors: Sequence[Sequence[int]] = _MIRRORS
    ) -> tuple[Tensor, Tensor]:
        """Poses (N, 5) and spreads (N, 3), averaged over mirrored views along `crops`."""
        signs = crops.new_tensor(mirrors).expand(len(crops), -1, -1)
        views = chips, crops[:, None].expand(-1, len(mirrors), -1), signs, log_diagonal
        seen = [
            self.along.look(*part) for part in zip(*(each.split(self.batch) for each in views), strict=True)
        ]
        poses, log_spreads = (torch.cat(each).mean(1) for each in zip(*seen, strict=True))
        return poses, log_spreads.exp() * poses.new_tensor(_SPREAD_SCALE)

    def look(self, chips: Tensor, measured: Measurement) -> tuple[Tensor, Tensor]:
        """Each round of the second pass looks along the fit of the rounds before it."""
        crops = self.crops(chips, measured, views=1)  # a second adds nothing after these rounds
        poses, spread = self.second_pass(chips, crops, measured.log_diagonal, _MIRRORS[:1])
        for mirrors, weight in _LATER_ROUNDS:
            crops = fit(poses, spread, measured).poses
            again, spread_again = self.second_pass(chips, crops, measured.log_diagonal, mirrors)
            poses, spread = poses.lerp(again, weight), spread.lerp(spread_again, weight)
        return long_side_first(poses), torch.where(
            poses[:, 3:4] > poses[:, 2:3], spread[:, [1, 0, 2]], spread
        )

    def predict(self, samples: Samples) -> Prior:
        measured, size = Measurement.of(samples).to(self.device), 4 * self.batch

        def look(part: tuple[int, Tensor]) -> tuple[Tensor, Tensor]:
            number, chips = part
            return self.look(chips.to(self.device), measured[number * size : (number + 1) * size])

        parts = enumerate(cut_chips(samples, size))
        with repeatable(), _one_thread_each():
            seen = list(map_ahead(look, parts, batch=1) if self.device.type == "cpu" else map(look, parts))
        poses, spreads = (torch.cat(each).cpu() for each in zip(*seen, strict=True))
        return Prior(to_boxes(poses, samples.horizontal), spreads.double().numpy())


@contextmanager
def _one_thread_each() -> Iterator[None]:
    """Torch's own threads would spin while they wait for the cores that are decoding images."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


def restore(tensors: dict[str, Tensor], settings: dict[str, Any], device: torch.device) -> ChipEngine:
    engine = ChipEngine(settings["coder"], device)
    engine.load_state_dict(tensors)
    return engine


def start_engine(device: torch.device) -> ChipEngine:
    """The shipped model, which has seen simulated scenes only."""
    with as_file(files(__package__) / START_MODEL) as path:
        saved = read_model(path)
    return restore(saved.tensors, saved.settings, device)
