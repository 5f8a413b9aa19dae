"""`rsar label`: giving every horizontal box one rotated box and an expected IoU."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch

from rsar_builder.errors import WorkspaceError
from rsar_builder.geometry.boxes import Flags, Integers
from rsar_builder.labelling.candidates import last_searched, store_candidates
from rsar_builder.labelling.correction import Correction, learn_correction
from rsar_builder.labelling.engine import Engine, Prior, Samples
from rsar_builder.labelling.finish import finish
from rsar_builder.labelling.inputs import Inputs, digest, read_inputs
from rsar_builder.labelling.model_file import SavedModel
from rsar_builder.labelling.models import adopt, load, model_at_hand, restore, take_up
from rsar_builder.labelling.styles import current_styles
from rsar_builder.labelling.team import join_team
from rsar_builder.memory import collecting_seldom
from rsar_builder.progress import track
from rsar_builder.workspace import Workspace
from rsar_builder.workspace.counts import count_unreviewed
from rsar_builder.workspace.inventory import Model, Style, read_styles
from rsar_builder.workspace.proposals import add_proposals, read_bases

# Boxes, or images for the detector, to a commit: what a kill can cost, against the cores' idling at each.
_BOXES_AT_ONCE, _IMAGES_AT_ONCE = 16_384, 64
_MOST_TEACHERS = 2000  # of a group's corrections; a handful of coefficients settles long before


@dataclass(frozen=True)
class Labelled:
    labelled: int
    """Boxes that this call gave a proposal."""
    unreviewed: int
    expected_iou: float | None
    """The mean over the unreviewed boxes."""
    candidates: int
    """Possibly missed objects that this call found."""
    styles: list[Style]


@dataclass(frozen=True)
class _Share:
    """Whole images for one process to label, and the rows of their objects."""

    images: Integers
    rows: Integers

    def of(self, samples: Samples) -> Samples:
        part = samples[self.rows]
        files = [samples.files[image] for image in self.images]
        return replace(part, files=files, image=np.searchsorted(self.images, part.image))


@dataclass(frozen=True)
class _Job:
    inputs: Inputs
    model: Model
    saved: SavedModel
    samples: Samples
    is_round: Flags
    bases: Integers
    shares: list[_Share]


def label(
    workspace: Workspace, engine: str | None = None, device: str = "auto", model: Path | None = None
) -> Labelled:
    """Labels the boxes whose model, drawing style or corrections changed, and leaves the rest alone.

    `model` is a file from another workspace; by default the newest model of this one is used.
    Under torchrun every process calls this, and they share the images.
    """
    labelled = candidates = 0
    with join_team(device) as team, team.writing(workspace):
        if job := team.ask_leader(lambda: _plan(workspace, engine, model, team.device, team.size)):
            restored = restore(job.saved, team.device)
            corrections = _learn_corrections(job, restored) if team.leads else []
            for start in track(range(0, len(job.shares), team.size), "Labelling"):
                shares = job.shares[start : start + team.size]
                mine = [
                    restored.predict(share.of(job.samples)) for share in shares[team.rank : team.rank + 1]
                ]
                priors = [prior for each in team.gather(mine) for prior in each]
                for share, prior in zip(shares, priors, strict=team.leads):
                    candidates += _store(workspace, job, share, prior, corrections)
                    labelled += len(share.rows)
        return team.ask_leader(
            lambda: Labelled(labelled, *count_unreviewed(workspace), candidates, read_styles(workspace))
        )


@collecting_seldom()
def _plan(
    workspace: Workspace, engine: str | None, file: Path | None, device: torch.device, processes: int
) -> _Job | None:
    inputs = read_inputs(workspace)
    labels = inputs.labels
    if not labels.arrived_horizontal.any():
        return None
    model = adopt(workspace, file, engine) if file else model_at_hand(workspace, engine)
    if model is None:
        remedy = f"rsar train --engine {engine}" if engine else "rsar train"
        raise WorkspaceError(
            f"{workspace.root} has no model to label with. Run `{remedy}`, or pass --model FILE."
        )
    model = take_up(workspace, model)
    styles = current_styles(workspace, inputs, device)
    bases, is_round = np.zeros(len(labels), np.int64), np.zeros(len(labels), bool)
    for style in styles:
        rows = inputs.groups[style.source, style.class_name]
        is_round[rows] = style.style == "round"
        bases[rows] = int(digest(style.style, style.q, labels.boxes[_teachers(inputs, rows)])[:15], 16)
    outdated = (labels.model_id != model.id) | (read_bases(workspace, labels.id) != bases)
    rows = np.flatnonzero(labels.arrived_horizontal & outdated)

    image_of = inputs.image_of[rows]
    images = np.unique(image_of)
    if model.engine == "detector":
        images = np.union1d(images, np.flatnonzero(inputs.image_ids > last_searched(workspace, model)))
        costs, limit = np.ones(len(images), np.int64), _IMAGES_AT_ONCE
    else:
        costs, limit = np.bincount(image_of)[images], _BOXES_AT_ONCE
    if not len(images):
        return None
    shares = _divide(images, costs, min(limit, -(-costs.sum() // processes)), rows, image_of)
    saved = load(workspace, model)
    if model.engine == "detector":
        saved = replace(saved, settings=saved.settings | {"confidence": workspace.config.detector.confidence})
    return _Job(inputs, model, saved, inputs.samples(styles), is_round, bases, shares)


def _teachers(inputs: Inputs, rows: Integers) -> Integers:
    taught = rows[inputs.corrected[rows]]
    return taught[:: len(taught) // _MOST_TEACHERS + 1]


def _divide(
    images: Integers, costs: Integers, limit: int, rows: Integers, image_of: Integers
) -> list[_Share]:
    """Cuts greedily from the start, so that a resumed run makes the same batches as a whole one."""
    totals, shares, start = costs.cumsum(), [], 0
    while start < len(images):
        stop = int(np.searchsorted(totals, totals[start] - costs[start] + limit)) + 1
        some = images[start:stop]
        first, last = np.searchsorted(image_of, [some[0], some[-1] + 1])
        shares.append(_Share(some, rows[first:last]))
        start = stop
    return shares


def _learn_corrections(job: _Job, engine: Engine) -> list[tuple[Integers, Correction]]:
    """The rows of each group that people have corrected, with what their corrections teach."""
    corrections = []
    for rows in job.inputs.groups.values():
        taught = _teachers(job.inputs, rows)
        if len(taught) and not job.is_round[rows[0]]:
            samples = _Share(np.unique(job.samples.image[taught]), taught).of(job.samples)
            proposals = finish(engine.predict(samples), samples, job.is_round[taught])
            accepted = job.inputs.labels.origin[taught] == "accepted"
            corrections.append((rows, learn_correction(*proposals, samples.q, samples.corrections, accepted)))
    return corrections


def _store(
    workspace: Workspace,
    job: _Job,
    share: _Share,
    prior: Prior,
    corrections: list[tuple[Integers, Correction]],
) -> int:
    """Commits one share, and counts the possibly missed objects in it."""
    rows, labels = share.rows, job.inputs.labels
    boxes, expected_iou = finish(prior, job.samples[rows], job.is_round[rows])
    for group, correction in corrections:
        its = np.isin(rows, group)
        boxes[its], expected_iou[its] = correction.apply(boxes[its], expected_iou[its])
    with workspace.transaction():
        add_proposals(workspace, job.model.id, labels.id[rows], job.bases[rows], boxes, expected_iou)
        if prior.detections is None:
            return 0
        return store_candidates(
            workspace, job.model, job.inputs.image_ids[share.images], prior.detections, labels
        )
