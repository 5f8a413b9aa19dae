"""Where the work runs: the device, and the other processes when `torchrun` started several."""

import os
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, Protocol, TypeVar, cast

import torch
from torch import distributed

from rsar_builder.errors import ModelError, RsarError

T = TypeVar("T")

# The others wait while the leader ingests or releases a large dataset. A dead process is noticed at once.
_PATIENCE = timedelta(hours=12)

# Messages have a group of their own, so that closing it ends its threads. The default group outlives its
# closing in the default arguments of modules that torch imports late, and a thread that still holds the
# last message when Python exits aborts the process.
_messages: distributed.ProcessGroup | None = None


class Lockable(Protocol):
    def writing(self) -> AbstractContextManager[None]: ...


@dataclass(frozen=True)
class Team:
    """One process's place among all. Only the leader reads and writes the workspace."""

    device: torch.device
    rank: int = 0
    size: int = 1

    @property
    def leads(self) -> bool:
        return self.rank == 0

    def writing(self, workspace: Lockable) -> AbstractContextManager[None]:
        return workspace.writing() if self.leads else nullcontext()

    def ask_leader(self, work: Callable[[], T]) -> T:
        """Runs `work` in the leader alone, and gives every process its result or its error."""
        if self.size == 1:
            return work()
        message: list[Any] = [None]
        if self.leads:
            try:
                message = [work()]
            except RsarError as error:
                message = [error]
        distributed.broadcast_object_list(message, group=_messages)
        if isinstance(message[0], RsarError):
            raise message[0]
        return cast("T", message[0])

    def gather(self, part: T) -> list[T]:
        """Every process's part in the leader, and nothing in the others."""
        if self.size == 1:
            return [part]
        parts: list[Any] = [None] * self.size if self.leads else []
        distributed.gather_object(part, parts or None, group=_messages)
        return parts


@contextmanager
def join_team(device_name: str) -> Iterator[Team]:
    """Nests: the outermost block opens and closes the process group."""
    global _messages
    device = choose_device(device_name)
    opens = int(os.environ.get("WORLD_SIZE", 1)) > 1 and not distributed.is_initialized()
    if opens:
        with _printing_to_stderr():
            backend = "cpu:gloo,cuda:nccl" if device.type == "cuda" else "gloo"
            distributed.init_process_group(backend, timeout=_PATIENCE)
            _messages = distributed.new_group(backend="gloo", timeout=_PATIENCE)
    try:
        if distributed.is_initialized():
            yield Team(device, distributed.get_rank(), distributed.get_world_size())
        else:
            yield Team(device)
    finally:
        if opens:
            distributed.destroy_process_group()
            _messages = None


@contextmanager
def _printing_to_stderr() -> Iterator[None]:
    """Some builds of Gloo greet on standard output, where `--json` must stand alone."""
    output = os.dup(1)
    os.dup2(2, 1)
    try:
        yield
    finally:
        os.dup2(output, 1)
        os.close(output)


def has_bfloat16(device: torch.device) -> bool:
    """Whether bfloat16 is done in hardware. Emulated, it is far slower than float32."""
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return bool(torch.cpu._is_avx512_bf16_supported())


def choose_device(name: str) -> torch.device:
    kind, _, number = name.partition(":")
    if name == "cpu" or (name == "auto" and not torch.cuda.is_available()):
        return torch.device("cpu")
    if name not in ("auto", "cuda") and not (kind == "cuda" and number.isdecimal()):
        raise ModelError(f"{name!r} is not a device. Pass --device auto, cpu, cuda or cuda:N.")
    index = int(number or os.environ.get("LOCAL_RANK", "0"))
    if index >= torch.cuda.device_count():
        raise ModelError(
            f"PyTorch finds {torch.cuda.device_count()} GPUs, so no cuda:{index}. Pass --device cpu."
        )
    torch.cuda.set_device(index)
    return torch.device("cuda", index)
