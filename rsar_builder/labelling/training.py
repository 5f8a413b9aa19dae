"""`rsar train`: finding each source's drawing style, and fitting an engine to the workspace."""

import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from rsar_builder.config import Config
from rsar_builder.labelling.engine import Samples
from rsar_builder.labelling.inputs import Inputs, digest, read_inputs
from rsar_builder.labelling.model_file import SavedModel
from rsar_builder.labelling.models import engine_package, is_intact, keep, model_at_hand, take_up
from rsar_builder.labelling.styles import find_styles, name_styles, store_styles
from rsar_builder.labelling.team import join_team
from rsar_builder.labelling.ucr import DEFAULT_CODERS
from rsar_builder.memory import collecting_seldom
from rsar_builder.workspace import Workspace
from rsar_builder.workspace.counts import mark_trained
from rsar_builder.workspace.inventory import Model, Style, read_styles

# `rsar run` retrains once this share of the boxes is new. Fewer are labelled with the model at hand.
_NEW_SHARE = 0.2


@dataclass(frozen=True)
class Trained:
    changed: bool
    """False when there was nothing new to learn."""
    model: Path | None
    """None when no box arrived horizontal."""
    boxes: int
    corrections: int
    styles: list[Style]


@dataclass(frozen=True)
class _Job:
    engine: str
    config: Config
    samples: Samples
    styles: list[Style]
    inputs: str
    description: dict[str, Any]


def train(
    workspace: Workspace, engine: str | None = None, device: str = "auto", *, sparingly: bool = False
) -> Trained:
    """Trains a model, unless the one at hand was trained on the same inputs.

    With `sparingly`, a few new or changed boxes are no reason to train either.
    Under torchrun every process calls this, and they share each batch.
    """
    with join_team(device) as team, team.writing(workspace):
        job = team.ask_leader(lambda: _plan(workspace, engine, team.device, sparingly))
        if job:
            checkpoints = workspace.cache / "checkpoints" / job.inputs[:16]
            trained = engine_package(job.engine).train(job.samples, job.config, team.device, checkpoints)
            if team.leads:
                saved = SavedModel(job.engine, *trained.state(), job.description)
                with workspace.transaction():
                    store_styles(workspace, job.styles, job.samples.horizontal)
                    keep(workspace, saved, job.inputs)
                shutil.rmtree(checkpoints, ignore_errors=True)
        if team.leads:
            mark_trained(workspace)
        return team.ask_leader(lambda: _result(workspace, changed=job is not None))


@collecting_seldom()
def _plan(workspace: Workspace, engine: str | None, device: torch.device, sparingly: bool) -> _Job | None:
    config = workspace.config
    inputs = read_inputs(workspace)
    labels = inputs.labels
    if not labels.arrived_horizontal.any():
        return None
    name = engine or config.labelling.engine
    newest = model_at_hand(workspace, None)
    if sparingly and newest and not engine and "engine" not in config.labelling.model_fields_set:
        name = newest.engine  # as an earlier --engine or --model chose
    engine_package(name)
    settings = config.labelling.model_dump(mode="json", exclude={"engine"})
    settings["coder"] = config.labelling.coder or DEFAULT_CODERS[name]
    if name == "detector":
        settings |= config.detector.model_dump(mode="json", exclude={"confidence"})
        # The description goes into releases, which hold no path of the user's.
        settings["backbone"] = settings["backbone"] and Path(settings["backbone"]).name
    pixels = [image.sha256 for image in inputs.images]
    key = digest(
        name,
        settings,
        pixels,
        labels.horizontal,
        labels.classes,
        labels.ambiguous & ~labels.audit,
        inputs.corrections,
    )
    description = {
        "settings": settings,
        "boxes": len(labels),
        "corrections": int(inputs.corrected.sum()),
        "classes": sorted(set(labels.classes)),
    }
    model = model_at_hand(workspace, name)
    serves = model and (model.inputs == key or (sparingly and _still_serves(model, inputs, description)))
    if model and serves and is_intact(workspace, model):
        take_up(workspace, model)
        return None
    styles = name_styles(workspace, find_styles(inputs, {source for source, _ in inputs.groups}, device))
    return _Job(name, config, inputs.samples(styles), styles, key, description)


def _still_serves(model: Model, inputs: Inputs, description: dict[str, Any]) -> bool:
    if not model.inputs:  # it came from another workspace, by the user's choice
        return True
    labels = inputs.labels
    new = (labels.model_id[labels.arrived_horizontal] == 0).mean()
    grown = description["boxes"] * (1 - _NEW_SHARE) > model.description["boxes"]
    return bool(model.description["settings"] == description["settings"] and new <= _NEW_SHARE and not grown)


def _result(workspace: Workspace, *, changed: bool) -> Trained:
    model = model_at_hand(workspace, None)
    if model is None:
        return Trained(changed, None, 0, 0, [])
    counts = model.description
    return Trained(
        changed, workspace.models / model.file, counts["boxes"], counts["corrections"], read_styles(workspace)
    )
