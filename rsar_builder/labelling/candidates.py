"""Confident detections that match no source box. They go to review, never straight into a release."""

import numpy as np

from rsar_builder.geometry.boxes import Integers, envelope, from_horizontal
from rsar_builder.geometry.overlap import overlapping, polygons
from rsar_builder.labelling.engine import Detections
from rsar_builder.workspace import Workspace
from rsar_builder.workspace.inventory import Labels, Model
from rsar_builder.workspace.proposals import replace_candidates

_SAME_OBJECT = 0.2  # IoU of horizontal boxes above which a detection is of an object that we have
_STAMP = "searched by model {}"


def last_searched(workspace: Workspace, model: Model) -> int:
    """The highest id among the images that the model has searched. They are searched in order of id.

    A search with another `[detector] confidence` does not count.
    """
    confidence, _, last = (workspace.stamp(_STAMP.format(model.id)) or "").partition(" ")
    return int(last) if confidence == str(workspace.config.detector.confidence) else 0


def store_candidates(
    workspace: Workspace, model: Model, searched: Integers, detections: Detections, labels: Labels
) -> int:
    """Keeps the unmatched ones among the detections in the images `searched`, and counts them."""
    image_ids = searched[detections.image]
    known = labels[np.isin(labels.image_id, searched) & (labels.added_by != "review")]
    ours, theirs = (
        polygons(from_horizontal(each)) for each in (envelope(detections.boxes), known.horizontal)
    )
    found, given, iou = overlapping(ours, theirs)
    new = np.ones(len(image_ids), bool)
    new[found[(iou > _SAME_OBJECT) & (image_ids[found] == known.image_id[given])]] = False
    columns = image_ids[new], detections.classes[new], detections.boxes[new], detections.scores[new]
    replace_candidates(workspace, model.id, searched.tolist(), *columns)
    last = max(searched.max(), last_searched(workspace, model))
    workspace.set_stamp(_STAMP.format(model.id), f"{workspace.config.detector.confidence} {last}")
    return int(new.sum())
