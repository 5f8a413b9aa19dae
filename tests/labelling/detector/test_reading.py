"""With a head that is never wrong, what is left to go wrong is the way through windows, views and tiles."""

import numpy as np
import pytest

pytest.importorskip("mmrotate", reason="needs the environment that `rsar detector install` builds")

import cv2
import torch

from rsar_builder.geometry.boxes import corners, envelope, from_corners
from rsar_builder.geometry.overlap import iou_table, paired_iou
from rsar_builder.images.info import ImageFile
from rsar_builder.labelling.detector import network
from rsar_builder.labelling.detector.framing import Framing
from rsar_builder.labelling.detector.reading import DetectorEngine
from rsar_builder.labelling.detector.recipe import PRESETS, Design
from rsar_builder.labelling.engine import Samples
from rsar_builder.labelling.ucr import AngleCoder

TRUTH = np.array(
    [
        [50, 60, 70, 24, 0.4],
        [205, 180, 60, 22, -1.1],
        [236, 196, 60, 22, -1.1],  # abreast of the one before
        [390, 70, 64, 26, 0.1],
        [560, 190, 150, 60, 0.8],
    ]
)


class Oracle(DetectorEngine):
    """Each point of the head answers with the smallest rectangle around the nearest bright shape."""

    def _maps(self, windows):
        head = self.model.bbox_head
        sides = [self.design.framing.pixels // stride for stride in head.strides]
        grids = head.prior_generator.grid_priors([(side, side) for side in sides], device="cpu")
        levels = [
            torch.stack([self.answer(pixels, points).T.reshape(8, side, side) for pixels in windows])
            for points, side in zip(grids, sides, strict=True)
        ]
        return [list(each) for each in zip(*(level.split([1, 4, 2, 1], 1) for level in levels), strict=True)]

    def answer(self, pixels, points):
        shapes, _ = cv2.findContours((pixels > 127).astype("u1"), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
        if not shapes:
            return torch.full((len(points), 8), -9.0)
        boxes = from_corners([cv2.boxPoints(cv2.minAreaRect(shape)) + 0.5 for shape in shapes])
        distance, nearest = torch.cdist(points, torch.tensor(boxes[:, :2]).float()).min(1)
        coded = self.model.bbox_head.bbox_coder.encode(points, torch.tensor(boxes).float()[nearest])
        score = torch.where(distance < 8, torch.tensor(boxes[:, 2]).float()[nearest].log(), -9.0)[:, None]
        return torch.cat([score, coded[:, :4], AngleCoder().encode(coded[:, 4]), score], 1)


@pytest.fixture(
    params=[Framing(128, 0.9), Framing(256, None), Framing(512, None)], ids=["close", "tiled", "whole"]
)
def oracle(request):
    design = Design(PRESETS["small"].architecture, AngleCoder(), ["ship"], [], request.param, 8)
    return Oracle(network.build(design).eval(), design, 0.5)


@pytest.fixture
def samples(tmp_path):
    """An empty image, and one with the five boxes."""
    pixels = np.zeros((300, 700), np.uint8)
    cv2.imwrite(str(tmp_path / "empty.png"), pixels)
    cv2.fillPoly(pixels, list(np.rint((corners(TRUTH) - 0.5) * 16).astype(np.int32)), 255, shift=4)
    cv2.imwrite(str(tmp_path / "scene.png"), pixels)
    files = [ImageFile(tmp_path / f"{name}.png", 700, 300, ".png") for name in ("empty", "scene")]
    classes, no_corrections = np.full(5, "ship", object), np.full((5, 5), np.nan)
    return Samples(
        files, np.ones(5, int), envelope(TRUTH), classes, np.ones(5), np.zeros(5, bool), no_corrections
    )


def test_each_given_box_is_answered_with_its_own_object(oracle, samples):
    assert paired_iou(oracle.predict(samples).boxes, TRUTH).min() > 0.9


def test_images_without_boxes_are_searched_and_each_object_found_once(oracle, samples):
    found = oracle.predict(samples[:0]).detections
    assert found.image.tolist() == [1] * 5
    assert iou_table(TRUTH, found.boxes).max(1).min() > 0.8
