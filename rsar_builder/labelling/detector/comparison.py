"""The paper's experiment: supervised FCOS beside H2RBox-v2 with each angle coder, scored by rotated AP."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from rsar_builder.config import Config
from rsar_builder.config.detector import PAPERS_METHODS
from rsar_builder.config.section import Split
from rsar_builder.errors import WorkspaceError
from rsar_builder.geometry.boxes import corners, envelope
from rsar_builder.images.info import ImageFile
from rsar_builder.labelling.detector.training import coder_for, train_with
from rsar_builder.labelling.engine import Samples
from rsar_builder.labelling.inputs import Inputs, digest, read_inputs
from rsar_builder.labelling.team import Team, join_team
from rsar_builder.metrics import Boxes, Overlaps
from rsar_builder.progress import log
from rsar_builder.workspace import Workspace
from rsar_builder.workspace.inventory import PEOPLES_ORIGINS


@dataclass(frozen=True)
class Score:
    """VOC 11-point AP, as the mean over classes. `map` is also the mean over IoUs from 0.5 to 0.95."""

    method: str
    ap50: float
    ap75: float
    map: float


@dataclass(frozen=True)
class Experiment:
    lessons: Samples
    """The training boxes, with their rotated truth as `corrections`."""
    files: Sequence[ImageFile]
    truth: Boxes
    """Of the test `files`."""
    config: Config
    checkpoints: Path

    def run(self, method: str, team: Team) -> Score:
        """Trains one method, or takes it up from its checkpoint. Only the leader's score counts."""
        coder, samples = None, self.lessons
        if method != "fcos":
            coder = coder_for(method, self.config)
            samples = replace(samples, corrections=np.full_like(samples.corrections, np.nan))
        engine = train_with(coder, samples, self.config, team.device, self.checkpoints / method)
        found = engine.detect(self.files) if team.leads else engine.detect([])
        detections = Boxes.of(found.image, corners(found.boxes), found.classes, found.scores)
        precision = np.mean(list(Overlaps(self.truth, detections).average_precision().values()), 0)
        return Score(method, float(precision[0]), float(precision[5]), float(precision.mean()))


def compare(
    workspace: Workspace, methods: Sequence[str] = PAPERS_METHODS, split: Split = "test", device: str = "auto"
) -> list[Score]:
    """Trains each method on the train split and scores it on `split`. No label is changed.

    FCOS learns from the rotated boxes, and the others from their envelopes alone.
    """
    scores: list[Score] = []
    with join_team(device) as team, team.writing(workspace):
        experiment = team.ask_leader(lambda: _plan(workspace, split))
        for method in methods:
            if team.leads:
                log(f"Method {len(scores) + 1} of {len(methods)}: {method}")
            scores.append(experiment.run(method, team))
    return scores


def _plan(workspace: Workspace, split: Split) -> Experiment:
    config, inputs = workspace.config, read_inputs(workspace)
    train, test = _part(workspace, inputs, "train"), _part(workspace, inputs, split)
    round_classes = [name for name, is_round in config.labelling.round.items() if is_round]
    boxes, tested = train.labels.boxes, test.samples()
    headless = np.isin(train.labels.classes, round_classes) | train.labels.ambiguous
    lessons = replace(train.samples(), horizontal=envelope(boxes), headless=headless, corrections=boxes)
    truth = Boxes.of(
        tested.image, corners(test.labels.boxes), tested.classes, difficult=test.labels.difficult
    )
    settings = (
        config.labelling.seed,
        config.labelling.m_invalid,
        config.detector.model_dump_json(exclude={"confidence"}),
    )
    key = digest(settings, [image.sha256 for image in train.images], boxes, lessons.classes, lessons.headless)
    return Experiment(lessons, tested.files, truth, config, workspace.cache / "comparison" / key[:16])


def _part(workspace: Workspace, inputs: Inputs, split: Split) -> Inputs:
    labels = inputs.labels[inputs.labels.split == split]
    if labels.difficult.all():
        raise WorkspaceError(
            f"The {split} split of {workspace.root} has no boxes but difficult ones, if any. "
            "The comparison trains on the train split, and scores on the one that --split names."
        )
    if untrue := int((~np.isin(labels.origin, PEOPLES_ORIGINS)).sum()):
        raise WorkspaceError(
            f"{untrue:,} boxes in the {split} split of {workspace.root} are horizontal or model-labelled. "
            "The comparison needs rotated truth: give it a source whose boxes people drew rotated."
        )
    return replace(inputs, images=[image for image in inputs.images if image.split == split], labels=labels)
