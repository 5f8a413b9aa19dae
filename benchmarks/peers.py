"""Other ways to turn a horizontal box into a rotated one. Each is tried with several settings.

A peer takes a grey image and its boxes (N, 4), and yields each setting with its rotated boxes (N, 5).
"""

import math
from itertools import product

import cv2
import numpy as np
import torch
from torch.nn import functional

from rsar_builder.geometry.boxes import from_horizontal
from rsar_builder.labelling.team import has_bfloat16

SAM = "facebook/sam2.1-hiera-tiny"
MARGINS = (0, 1, 2, 3, 4)  # pixels added to a rectangle's sides: people draw wider than a mask


def rectangles(masks, horizontal):
    """The smallest rectangle around each mask's largest part inside its box, for each margin."""
    boxes = from_horizontal(horizontal)
    found = np.zeros(len(boxes), bool)
    for row, (mask, box) in enumerate(zip(masks, horizontal, strict=True)):
        x0, y0, x1, y1 = box.round().clip(0).astype(int)
        inside = np.ascontiguousarray(mask[y0:y1, x0:x1], np.uint8)
        if inside.any():
            outlines, _ = cv2.findContours(inside, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
            (x, y), (w, h), degrees = cv2.minAreaRect(max(outlines, key=cv2.contourArea))
            boxes[row], found[row] = (x0 + x + 0.5, y0 + y + 0.5, w + 1, h + 1, math.radians(degrees)), True
    for margin in MARGINS:
        yield f"margin {margin} px", boxes + found[:, None] * np.array([0, 0, margin, margin, 0])


def otsu(grey, horizontal):
    for blur in (1, 3, 5):
        smooth, masks = cv2.GaussianBlur(grey, (blur, blur), 0), []
        for x0, y0, x1, y1 in horizontal.round().clip(0).astype(int):
            level, _ = cv2.threshold(smooth[y0:y1, x0:x1], 0, 1, cv2.THRESH_OTSU)
            masks.append(smooth > level)
        for name, boxes in rectangles(masks, horizontal):
            yield f"blur {blur} px, {name}", boxes


class Sam:
    """SAM 2.1 with box prompts, as hbb2obb uses it. An image is embedded once for all its prompts."""

    SIDE = 1024
    MEAN, DEVIATION = torch.tensor([0.485, 0.456, 0.406]), torch.tensor([0.229, 0.224, 0.225])

    def __init__(self):
        from transformers import Sam2Model

        self.model = Sam2Model.from_pretrained(SAM).eval()
        self.precision = torch.autocast("cpu", torch.bfloat16, has_bfloat16(torch.device("cpu")))

    @torch.inference_mode()
    def __call__(self, grey, horizontal):
        image = torch.from_numpy(grey).div(255)[None, None]
        image = functional.interpolate(image, (self.SIDE, self.SIDE), mode="bilinear", antialias=True)
        with self.precision:
            embedded = self.model.get_image_embeddings(
                (image - self.MEAN[:, None, None]) / self.DEVIATION[:, None, None]
            )
        scale = self.SIDE / np.tile(grey.shape[::-1], 2)
        sides = horizontal[:, 2:] - horizontal[:, :2]
        for growth, several in product((0, 0.1), (False, True)):
            prompts = torch.from_numpy((horizontal + np.hstack([-sides, sides]) * growth / 2) * scale).float()
            with self.precision:
                seen = self.model(
                    image_embeddings=embedded, input_boxes=prompts[None], multimask_output=several
                )
            best = seen.pred_masks[0, torch.arange(len(prompts)), seen.iou_scores[0].argmax(1)]
            masks = functional.interpolate(best[:, None].float(), grey.shape, mode="bilinear")[:, 0] > 0
            for name, boxes in rectangles(masks.numpy(), horizontal):
                yield (
                    f"prompt +{growth:.0%}, {'best of three masks' if several else 'one mask'}, {name}",
                    boxes,
                )
