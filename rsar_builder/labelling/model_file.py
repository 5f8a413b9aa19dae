"""A saved model: safetensors weights, with one JSON entry that says what they are."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from rsar_builder.errors import ModelError

FORMAT = 1
_ENTRY = "rsar_builder"


@dataclass(frozen=True)
class SavedModel:
    engine: str
    tensors: dict[str, Tensor]
    settings: dict[str, Any]
    """What the engine's `restore` needs."""
    description: dict[str, Any]
    """How it was trained, for people and the manifest."""

    def to_bytes(self) -> bytes:
        entry = {
            "format": FORMAT,
            "engine": self.engine,
            "settings": self.settings,
            "description": self.description,
        }
        tensors = {name: tensor.detach().cpu().contiguous() for name, tensor in self.tensors.items()}
        return save(tensors, {_ENTRY: json.dumps(entry, sort_keys=True)})


def read_model(path: Path) -> SavedModel:
    try:
        with safe_open(path, "pt") as file:
            entry = json.loads((file.metadata() or {})[_ENTRY])
            if entry["format"] != FORMAT:
                raise ModelError(
                    f"{path} has model format {entry['format']}, not {FORMAT}. Upgrade RSAR Builder."
                )
            tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118 (not a dict)
            if not all(tensor.isfinite().all() for tensor in tensors.values()):
                raise ModelError(f"{path} has weights that are not numbers. Copy it again, or train another.")
            return SavedModel(entry["engine"], tensors, entry["settings"], entry["description"])
    except FileNotFoundError:
        raise ModelError(f"The model {path} is missing. Restore it, or run `rsar train`.") from None
    except (SafetensorError, KeyError, TypeError, ValueError) as error:
        raise ModelError(
            f"{path} is not a model that `rsar train` saved. Pass one from a workspace's models folder."
        ) from error
