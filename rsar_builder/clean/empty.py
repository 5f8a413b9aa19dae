"""Images that carry labels and show nothing: blank ones, and those that are only noise."""

import math

import cv2
import numpy as np

from rsar_builder.clean.plan import DECIDED, Panel, Plan
from rsar_builder.geometry.boxes import Floats
from rsar_builder.images.scene import Scene
from rsar_builder.workspace import Workspace
from rsar_builder.workspace.findings import Kind
from rsar_builder.workspace.matches import read_plain

# A box shows something if its mean is this many standard errors from its surroundings'.
# Noise passes in about one box of a hundred. Higher would drop faint ships.
_VISIBLE = 3.0
_SURROUNDINGS = 64  # pixels on each side of a box
_SPECKLE_REACH = 8  # pixels beyond which speckle is independent
_WIDEST_VIEW = 2048
_BLANK_SPREAD = 0.5  # grey levels


def drop_empty_images(workspace: Workspace, plan: Plan) -> None:
    """Drops a labelled image if nothing stands out in its thumbnail, nor in any one of its boxes."""
    for image_id in read_plain(workspace):
        rows = plan.rows(image_id)
        rows = rows[~plan.deleted[rows]]
        if not len(rows) or (plan.worth[rows] == DECIDED).any():
            continue
        boxes = plan.labels.horizontal[rows]
        with plan.scenes.open(plan.images[image_id].file) as scene:
            kind = _emptiness(scene, boxes)
        if kind:
            state = "blank" if kind == "blank" else "only noise"
            reason = f"{plan.name(image_id)} is {state}, yet has labels: nothing shows in any of its boxes."
            panels = [Panel(image_id, "the image", boxes), Panel(image_id, "its first box", boxes, boxes[0])]
            if plan.note(kind, "dropped", reason, panels) == "dropped":
                plan.changes.dropped_images[image_id] = f"{state} but labelled"


def _emptiness(scene: Scene, boxes: Floats) -> Kind | None:
    spreads = []
    for box in boxes:
        contrast, spread = _contrast(scene, box)
        if contrast > _VISIBLE:
            return None
        spreads.append(spread)
    return "blank" if max(spreads) < _BLANK_SPREAD else "noise"


def _contrast(scene: Scene, box: Floats) -> tuple[float, float]:
    """How far a box stands out, in standard errors, and the deviation of the grey levels around it."""
    inner = np.clip([np.floor(box[:2]), np.ceil(box[2:])], 0, scene.size).astype(int)
    outer = np.clip(inner + np.array([[-_SURROUNDINGS], [_SURROUNDINGS]]), 0, scene.size)
    columns, rows = (outer[1] - outer[0]).tolist()
    if max(columns, rows) > _WIDEST_VIEW or (inner[0] == inner[1]).any():
        return math.inf, math.inf  # it cannot be judged, so its image stays
    x0, y0, x1, y1 = outer.ravel().tolist()
    grey = scene.read(x0, y0, x1, y1, (columns, rows)).astype(np.float32)
    (left, top), (right, bottom) = (inner - outer[0]).tolist()
    inside = np.s_[top:bottom, left:right]
    patch = min(right - left, _SPECKLE_REACH), min(bottom - top, _SPECKLE_REACH)
    contrasts = []
    # The fourth power finds a few bright scatterers in a box that is mostly background.
    for values in (grey, (grey / 64) ** 4):
        means = cv2.blur(values, patch)
        level = np.median(means)
        error = 1.4826 * np.median(np.abs(means - level)) * math.sqrt(math.prod(patch) / values[inside].size)
        contrasts.append(abs(values[inside].mean() - values.mean()) / (error + 1e-3))
    return float(max(contrasts)), float(grey.std())
