"""`rsar label`: giving every horizontal box one rotated box and an expected IoU."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch

from rsar_builder.errors import WorkspaceError
from rsar_builder.geometry.boxes import Flags, Floats, Integers
from rsar_builder.labelling.candidates import last_searched, store_candidates
from rsar_builder.labelling.correction import Correction, learn_correction
from rsar_builder.labelling.engine import Engine, Prior, Samples
from rsar_builder.labelling.finish import finish
from rsar_builder.labelling.inputs import Inputs, digest, read_inputs
from rsar_builder.labelling.model_file import SavedModel, read_model
from rsar_builder.labelling.models import adopt, model_at_hand, restore
from rsar_builder.labelling.styles import current_styles
from rsar_builder.labelling.team import join_team
from rsar_builder.progress import track
from rsar_builder.workspace import Workspace
from rsar_builder.workspace.inventory import PSEUDO_LABEL, Model, Style, read_labels, read_styles
from rsar_builder.workspace.proposals import add_proposals, read_bases

# Boxes, or images for the detector, to a commit: what a kill can cost, against a commit's time.
_BOXES_AT_ONCE, _IMAGES_AT_ONCE = 4096, 64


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


@dataclass(frozen=True)
class _Job:
    saved: SavedModel
    samples: Samples
    shares: list[_Share]


def label(
    workspace: Workspace, engine: str | None = None, device: str = "auto", model: Path | None = None
) -> Labelled:
    """Labels the boxes whose model, drawing style or corrections changed, and leaves the rest alone.

    `model` is a file from another workspace; by default the newest model of this one is used.
    Under torchrun every process calls this, and only the first one's result counts.
    """
    with join_team(device) as team, team.writing(workspace):
        writer = _Writer(workspace, team.device, team.size)
        job = team.ask_leader(lambda: writer.plan(engine, model))
        if job:
            restored = restore(job.saved, team.device)
            if team.leads:
                writer.learn_corrections(restored)
            for start in track(range(0, len(job.shares), team.size), "Labelling"):
                shares = job.shares[start : start + team.size]
                prior = (
                    restored.predict(_part(job.samples, shares[team.rank]))
                    if team.rank < len(shares)
                    else None
                )
                for share, each in zip(shares, team.gather(prior), strict=False):
                    assert each is not None
                    writer.store(share, each)
        return team.ask_leader(writer.result)


def _part(samples: Samples, share: _Share) -> Samples:
    part = samples[share.rows]
    files = [samples.files[image] for image in share.images]
    return replace(part, files=files, image=np.searchsorted(share.images, part.image))


class _Writer:
    """The leader's side: deciding what to label, and turning priors into stored proposals."""

    inputs: Inputs
    model: Model
    styles: list[Style]
    samples: Samples
    bases: Integers

    def __init__(self, workspace: Workspace, device: torch.device, processes: int) -> None:
        self.workspace, self.device, self.processes = workspace, device, processes
        self.corrections: list[tuple[Flags, Correction]] = []
        self.labelled = self.candidates = 0

    def plan(self, engine: str | None, file: Path | None) -> _Job | None:
        workspace = self.workspace
        self.inputs = read_inputs(workspace)
        labels = self.inputs.labels
        if not labels.arrived_horizontal.any():
            return None
        model = adopt(workspace, file, engine) if file else model_at_hand(workspace, engine)
        if model is None:
            remedy = f"rsar train --engine {engine}" if engine else "rsar train"
            raise WorkspaceError(
                f"{workspace.root} has no model to label with. Run `{remedy}`, or pass --model FILE."
            )
        self.model = model
        self.styles = current_styles(workspace, self.inputs, self.device)
        self.samples = self.inputs.samples(self.styles)
        self.bases = np.zeros(len(labels), np.int64)
        self.shifts = np.zeros((len(labels), 2))
        self.round = np.zeros(len(labels), bool)
        for style in self.styles:
            rows = self.inputs.groups[style.source, style.class_name]
            self.shifts[rows], self.round[rows] = (style.shift_x, style.shift_y), style.style == "round"
            taught = self._teachers(rows)
            key = digest(style.style, style.q, style.shift_x, style.shift_y, labels.boxes[taught])
            self.bases[rows] = int(key[:15], 16)
        outdated = (labels.model_id != model.id) | (read_bases(workspace, labels.id) != self.bases)
        shares = self._divide(np.flatnonzero(labels.arrived_horizontal & outdated))
        return _Job(read_model(workspace.models / model.file), self.samples, shares) if shares else None

    def _teachers(self, rows: Integers) -> Integers:
        return rows[self.inputs.corrected[rows]]

    def _divide(self, rows: Integers) -> list[_Share]:
        """Cuts greedily from the start, so that a resumed run makes the same batches as a whole one."""
        image_of = self.samples.image[rows]
        images, counts = np.unique(image_of), np.bincount(image_of, minlength=len(self.inputs.images))
        limit = _BOXES_AT_ONCE
        if self.model.engine == "detector":
            unsearched = np.flatnonzero(self.inputs.image_ids > last_searched(self.workspace, self.model))
            images, counts, limit = np.union1d(images, unsearched), np.ones_like(counts), _IMAGES_AT_ONCE
        totals = counts[images].cumsum()
        if self.processes > 1:
            limit = min(limit, -(-totals.max(initial=1) // self.processes))
        shares, start = [], 0
        while start < len(images):
            stop = int(np.searchsorted(totals, totals[start] - counts[images[start]] + limit)) + 1
            some = images[start:stop]
            first, last = np.searchsorted(image_of, [some[0], some[-1] + 1])
            shares.append(_Share(some, rows[first:last]))
            start = stop
        return shares

    def learn_corrections(self, engine: Engine) -> None:
        for rows in self.inputs.groups.values():
            taught = self._teachers(rows)
            if len(taught) and not self.round[taught[0]]:
                share = _Share(np.unique(self.samples.image[taught]), taught)
                boxes, _ = self._finish(taught, engine.predict(_part(self.samples, share)))
                labels = self.inputs.labels[taught]
                member = np.zeros(len(self.samples), bool)
                member[rows] = True
                self.corrections.append(
                    (member, learn_correction(boxes, labels.boxes, labels.origin == "accepted"))
                )

    def _finish(self, rows: Integers, prior: Prior) -> tuple[Floats, Floats]:
        return finish(prior, self.samples[rows], self.shifts[rows], self.round[rows])

    def store(self, share: _Share, prior: Prior) -> None:
        rows = share.rows
        boxes, expected_iou = self._finish(rows, prior)
        for member, correction in self.corrections:
            mine = member[rows]
            boxes[mine] = correction.apply(boxes[mine])
        with self.workspace.transaction():
            ids = self.inputs.labels.id[rows]
            add_proposals(self.workspace, self.model.id, ids, self.bases[rows], boxes, expected_iou)
            if prior.detections:
                searched = self.inputs.image_ids[share.images]
                self.candidates += store_candidates(
                    self.workspace, self.model, searched, prior.detections, self.inputs.labels
                )
        self.labelled += len(rows)

    def result(self) -> Labelled:
        labels = read_labels(self.workspace) if self.labelled else self.inputs.labels
        expected = labels.expected_iou[labels.origin == PSEUDO_LABEL]
        mean = float(np.nanmean(expected)) if np.isfinite(expected).any() else None
        return Labelled(self.labelled, len(expected), mean, self.candidates, read_styles(self.workspace))
