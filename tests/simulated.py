"""Workspaces of simulated scenes whose labels are set by the test, so that no model has to be trained."""

import numpy as np

from rsar_builder.clean import clean
from rsar_builder.geometry.boxes import from_corners
from rsar_builder.ingest import add_source, ingest
from rsar_builder.simulation import write_source
from rsar_builder.workspace.inventory import read_images, read_labels
from rsar_builder.workspace.proposals import add_model, add_proposals


def ingest_scenes(workspace, name="scenes", images=12, cleaned=True, **settings):
    """Writes a source beside the workspace, with its truth in the folder `truth`, ingests and cleans it."""
    beside = workspace.root.parent
    source = write_source(beside / name, beside / "truth", images, **settings)
    add_source(workspace, source.labels, source.images, name)
    ingest(workspace)
    if cleaned:
        clean(workspace)
    return source


def label_near_truth(workspace, noise=0.1):
    """Proposes each object's true box, stretched and turned at random. The worse, the less is expected."""
    images, labels = read_images(workspace), read_labels(workspace)
    boxes = np.empty((len(labels), 5))
    for key, rows in labels.by_image():
        path = workspace.root.parent / "truth" / f"{images[key].stem}.txt"
        truth = from_corners(np.loadtxt(path, usecols=range(8), ndmin=2))
        centres = labels.horizontal[rows].reshape(-1, 2, 2).mean(1)
        boxes[rows] = truth[np.linalg.norm(centres[:, None] - truth[:, :2], axis=2).argmin(1)]
    errors = np.random.default_rng(0).normal(0, noise, (len(boxes), 2))
    boxes[:, 2] *= 1 + np.abs(errors[:, 0])
    boxes[:, 4] += errors[:, 1]
    model = add_model(workspace, "chip", "none", "0" * 64, "test", {})
    add_proposals(
        workspace, model.id, labels.id, np.zeros(len(boxes), int), boxes, np.exp(-np.abs(errors).sum(1))
    )
