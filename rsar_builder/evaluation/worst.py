"""The picture of the worst cases."""

from pathlib import Path

import numpy as np

from rsar_builder import drawing
from rsar_builder.errors import ImageError
from rsar_builder.evaluation.reading import Candidate
from rsar_builder.files import replacing
from rsar_builder.geometry.boxes import Floats, Integers, from_corners
from rsar_builder.images.scene import open_scene
from rsar_builder.metrics import Boxes

_CHIP, _COLUMNS = 224, 6


def draw_worst(
    path: Path,
    candidate: Candidate,
    stems: list[str],
    truth: Boxes,
    iou: Floats,
    unchanged: tuple[Boxes, Integers],
    labels: tuple[Boxes, Integers],
) -> bool:
    """Draws each true box with its partners, given as boxes and a row or −1. False if no image is found."""
    chips = []
    for case, image in enumerate(truth.image.tolist()):
        shown = [
            (boxes.corners[rows[case]], colour)
            for (boxes, rows), colour in ((unchanged, drawing.SOURCE_COLOUR), (labels, drawing.LABEL_COLOUR))
            if rows[case] >= 0
        ]
        shown.insert(len(shown) - 1, (truth.corners[case], drawing.TRUTH_COLOUR))
        try:
            if (view := candidate.view(image, truth.corners[case].mean(0))) is None:
                continue
            file, origin = view
            window = drawing.chip_window(truth.envelopes[case] - np.tile(origin, 2), _CHIP, margin=1.8)
            with open_scene(file) as scene:
                layers = [(from_corners(points - origin), colour) for points, colour in shown]
                chip = drawing.draw_window(scene, window, layers)
        except (ImageError, OSError):  # a source that has moved costs a picture, not the scores
            continue
        chips.append(
            drawing.captioned(
                chip, (f"{iou[case]:.2f}", drawing.LABEL_COLOUR), (stems[image], drawing.TEXT_COLOUR)
            )
        )
    if not chips:
        return False
    sheet = drawing.captioned(
        drawing.gallery(chips, _COLUMNS),
        ("truth", drawing.TRUTH_COLOUR),
        ("label, with its IoU", drawing.LABEL_COLOUR),
        ("box left unchanged", drawing.SOURCE_COLOUR),
    )
    with replacing(path) as draft:
        draft.write_bytes(drawing.encode(sheet, path.suffix.lower()))
    return True
