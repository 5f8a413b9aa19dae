"""The training loop: one cycle of AdamW, replayed from a CUDA graph on a GPU and sharded under torchrun."""

import math
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager

import torch
from torch import Tensor, distributed, nn

from rsar_builder.progress import track

_WEIGHT_DECAY = 0.05
_RISE = 0.15  # share of the steps over which the learning rate climbs
_EAGER_STEPS = 3  # let cuDNN and the optimiser allocate before the graph is captured


@contextmanager
def seeded(seed: int, device: torch.device) -> Iterator[None]:
    """Makes the block repeatable, and leaves the caller's random state alone."""
    with torch.random.fork_rng([device] if device.type == "cuda" else []), repeatable():
        torch.manual_seed(seed)
        yield


def repeatable() -> AbstractContextManager[None]:
    return torch.backends.cudnn.flags(enabled=True, benchmark=False, deterministic=True)


def optimise(
    network: nn.Module, loss_of: Callable[[Tensor], Tensor], batches: Tensor, peak_rate: float, title: str
) -> None:
    """Takes a step for each row of `batches` (steps, B), which holds the objects to pass to `loss_of`.

    `loss_of` must keep its shapes fixed and never wait for the device, or it cannot be captured.
    """
    on_gpu, sharded = batches.is_cuda, distributed.is_initialized()
    if sharded:
        batches = batches[:, distributed.get_rank() % batches.shape[1] :: distributed.get_world_size()]
    parameters = list(network.train().parameters())
    rate = torch.zeros((), device=batches.device)
    optimiser = torch.optim.AdamW(
        parameters, rate, betas=(0.9, 0.99), weight_decay=_WEIGHT_DECAY, fused=True, capturable=on_gpu
    )
    rows = batches.new_zeros(batches.shape[1])

    def take_step() -> None:
        optimiser.zero_grad()
        loss_of(rows).backward()
        if sharded:
            _average([each.grad for each in parameters if each.grad is not None])
        optimiser.step()

    step = take_step
    for number in track(range(len(batches)), title):
        rate.fill_(peak_rate * one_cycle((number + 0.5) / len(batches)))
        rows.copy_(batches[number])
        if on_gpu and not sharded and number == _EAGER_STEPS:
            graph = torch.cuda.CUDAGraph()
            with torch.cuda.graph(graph):
                take_step()
            step = graph.replay
        step()
    optimiser.zero_grad()
    network.eval()


def one_cycle(done: float) -> float:
    """The share of the peak learning rate once the share `done` of the steps is taken."""
    return done / _RISE if done < _RISE else (1 + math.cos(math.pi * (done - _RISE) / (1 - _RISE))) / 2


def _average(tensors: list[Tensor]) -> None:
    """Over all processes, in one message."""
    joined = torch.cat([each.flatten() for each in tensors]) / distributed.get_world_size()
    distributed.all_reduce(joined)
    for each, part in zip(tensors, joined.split([each.numel() for each in tensors]), strict=True):
        each.copy_(part.view(each.shape))
