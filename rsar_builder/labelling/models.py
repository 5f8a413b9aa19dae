"""A workspace's models, and the engine behind each."""

import hashlib
from importlib import import_module
from pathlib import Path
from typing import Any, Protocol, cast, get_args

import torch
from torch import Tensor

from rsar_builder.config import Config
from rsar_builder.config.labelling import EngineName
from rsar_builder.errors import ModelError
from rsar_builder.files import hash_file, replacing
from rsar_builder.labelling.engine import Engine, Samples
from rsar_builder.labelling.model_file import SavedModel, read_model
from rsar_builder.workspace import Workspace
from rsar_builder.workspace.inventory import Model, read_models
from rsar_builder.workspace.proposals import add_model


class EnginePackage(Protocol):
    def train(self, samples: Samples, config: Config, device: torch.device, checkpoints: Path) -> Engine: ...

    def restore(
        self, tensors: dict[str, Tensor], settings: dict[str, Any], device: torch.device
    ) -> Engine: ...


def engine_package(name: str) -> EnginePackage:
    if name not in get_args(EngineName):
        raise ModelError(f"There is no engine {name!r}. Choose among {', '.join(get_args(EngineName))}.")
    return cast("EnginePackage", import_module(f"{__package__}.{name}"))


def restore(saved: SavedModel, device: torch.device) -> Engine:
    package = engine_package(saved.engine)
    try:
        return package.restore(saved.tensors, saved.settings, device)
    except (KeyError, RuntimeError) as error:
        raise ModelError(
            f"The model's weights do not fit the {saved.engine} engine ({error}). Train it again."
        ) from error


def model_at_hand(workspace: Workspace, engine: str | None) -> Model | None:
    """The newest model, of that engine if one is named."""
    return next((each for each in reversed(read_models(workspace)) if engine in (None, each.engine)), None)


def is_intact(workspace: Workspace, model: Model) -> bool:
    path = workspace.models / model.file
    return path.is_file() and hash_file(path) == model.sha256


def load(workspace: Workspace, model: Model) -> SavedModel:
    path = workspace.models / model.file
    if not is_intact(workspace, model):
        raise ModelError(f"The model {path} is missing or damaged. Restore it, or run `rsar train`.")
    return read_model(path)


def keep(workspace: Workspace, saved: SavedModel, inputs: str) -> Model:
    """Stores a model in the workspace, where it becomes the one at hand."""
    content = saved.to_bytes()
    sha256 = hashlib.sha256(content).hexdigest()
    file = f"{saved.engine}-{sha256[:12]}.safetensors"
    with replacing(workspace.models / file) as draft:
        draft.write_bytes(content)
    return take_up(workspace, Model(0, saved.engine, file, sha256, inputs, saved.description))


def take_up(workspace: Workspace, model: Model) -> Model:
    """Makes a stored model the one at hand, unless it already is."""
    newest = model_at_hand(workspace, None)
    if newest and newest.sha256 == model.sha256 and model.inputs in ("", newest.inputs):
        return newest
    return add_model(workspace, model.engine, model.file, model.sha256, model.inputs, model.description)


def adopt(workspace: Workspace, path: Path, engine: str | None) -> Model:
    """Copies in a model that another workspace trained, once it is known to load."""
    saved = read_model(path)
    if engine not in (None, saved.engine):
        raise ModelError(f"{path} is a model of the {saved.engine} engine, not {engine}. Leave --engine out.")
    restore(saved, torch.device("cpu"))
    return keep(workspace, saved, inputs="")
