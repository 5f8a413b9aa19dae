"""A trained detector: it reads the dense head at each given box, and searches images for other objects."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import torch
from mmcv.ops import nms_rotated
from mmdet.structures.bbox import bbox_overlaps
from torch import Tensor
from torch.nn import functional

from rsar_builder.geometry.boxes import Flags, Floats, Integers, envelope, from_horizontal
from rsar_builder.geometry.window import Window
from rsar_builder.images.crop import crop
from rsar_builder.images.info import ImageFile
from rsar_builder.images.scene import Pixels, Scene, open_scene
from rsar_builder.labelling import pose
from rsar_builder.labelling.detector import network
from rsar_builder.labelling.detector.framing import Framing, mirror, mirror_boxes
from rsar_builder.labelling.detector.recipe import Architecture, Design
from rsar_builder.labelling.engine import Detections, Prior, Samples
from rsar_builder.labelling.extents import log_extents
from rsar_builder.labelling.ucr import AngleCoder
from rsar_builder.progress import track

_PIXELS_AT_ONCE = 2**21  # in one pass through the network, which bounds its memory
_NEAREST = 12  # points of the head, nearest a box's centre in strides, that may speak for it
_HEARD = 3  # of those, the best in each view
_AGREEMENT = 20.0  # how much a point's agreement with the given box outweighs its score
# What the views' scatter cannot show: errors that all of them share, in log w, log h and θ.
_LEAST_SPREAD = (0.08, 0.22, 0.05)
_EDGE = 2  # pixels from a tile's edge within which a detection counts as cut by it


@dataclass(frozen=True)
class DetectorEngine:
    model: Any
    design: Design
    confidence: float

    def predict(self, samples: Samples) -> Prior:
        """A prior for every sample, and the confident detections in all of `samples.files`."""
        starts = np.searchsorted(samples.image, np.arange(len(samples.files) + 1))
        poses = torch.empty(len(samples), self.design.symmetries * _HEARD, 5)
        found = []
        for image, file in enumerate(samples.files):
            rows = slice(starts[image], starts[image + 1])
            with open_scene(file) as scene:
                poses[rows] = self._read(scene, file, samples[rows])
                found.append(self._search(scene, file, self.confidence))
        if not len(samples):
            return Prior(np.empty((0, 5)), np.empty((0, 3)), self._detections(found))
        mean, scatter = pose.average(poses)
        mean[:, :2] = 0  # the source's box knows the centre better than the head does
        spread = np.hypot(scatter[:, 2:].double().numpy(), _LEAST_SPREAD)
        return Prior(pose.to_boxes(mean, samples.horizontal), spread, self._detections(found))

    def detect(self, files: Sequence[ImageFile], least_score: float = 0.0) -> Detections:
        found = []
        for file in track(files, "Detecting"):
            with open_scene(file) as scene:
                found.append(self._search(scene, file, least_score))
        return self._detections(found)

    def state(self) -> tuple[dict[str, Tensor], dict[str, Any]]:
        tensors = {name: tensor.cpu().contiguous() for name, tensor in self.model.state_dict().items()}
        return tensors, asdict(self.design) | {"confidence": self.confidence}

    @torch.inference_mode()
    def _maps(self, windows: Sequence[Pixels]) -> Any:
        """The head's class scores, distances, angles and centredness, each as (B, C, H, W) by level."""
        return self.model(network.to_inputs(windows, next(self.model.parameters()).device), mode="tensor")

    def _batches(self, windows: list[Window], views: int = 1) -> Iterator[list[Window]]:
        count = max(_PIXELS_AT_ONCE // (views * self.design.framing.pixels**2), 1)
        return (windows[start : start + count] for start in range(0, len(windows), count))

    def _read(self, scene: Scene, file: ImageFile, samples: Samples) -> Tensor:
        """Poses (N, V, 5) of one image's samples."""
        side, views = self.design.framing.pixels, self.design.symmetries
        rows_in: defaultdict[Window, list[int]] = defaultdict(list)
        for row, window in enumerate(self.design.framing.around(file, samples.horizontal)):
            rows_in[window].append(row)
        poses = torch.empty(len(samples), views, _HEARD, 5)
        for windows in self._batches(list(rows_in), views):
            crops = [crop(scene, window) for window in windows]
            points, boxes, scores = self._dense(
                self._maps([mirror(each, view) for each in crops for view in range(views)])
            )
            for number, window in enumerate(windows):
                rows = rows_in[window]
                horizontal = samples.horizontal[rows]
                given = window.boxes_in_window(from_horizontal(horizontal))
                for view in range(views):
                    place = number * views + view
                    drawn = envelope(mirror_boxes(given, side, view))
                    heard = _best(points, boxes[place], scores[place], drawn, samples.q[rows])
                    seen = window.boxes_in_image(mirror_boxes(heard, side, view, back=True))
                    poses[rows, view] = pose.to_poses(seen, horizontal.repeat(_HEARD, 0)).view(-1, _HEARD, 5)
        return poses.flatten(1, 2)

    def _dense(self, maps: Any) -> tuple[Tensor, Tensor, Tensor]:
        """Every point (P, 3) as x, y and stride, with its box (B, P, 5) and its log score (B, P)."""
        head = self.model.bbox_head
        classes, distances, m, centredness = (
            torch.cat([level.flatten(2) for level in each], 2).mT for each in maps
        )
        sizes = [level.shape[2:] for level in maps[0]]
        points = torch.cat(head.prior_generator.grid_priors(sizes, device=m.device, with_stride=True))[:, :3]
        predictions = torch.cat([distances, head.angle_coder.decode(m, keepdim=True)], 2)
        boxes = head.bbox_coder.decode(points[:, :2].expand(len(m), -1, -1), predictions)
        boxes[..., 2:4].clamp_(min=1.0)
        # Of any class: the source has said what the object is, and the model may never have met its name.
        scores = functional.logsigmoid(classes.amax(2)) + functional.logsigmoid(centredness[..., 0])
        return points.cpu(), boxes.cpu(), scores.cpu()

    def _search(self, scene: Scene, file: ImageFile, least_score: float) -> Floats:
        """One image's detections (M, 7): a box, its score and its class's number."""
        side = self.design.framing.pixels
        found = [np.empty((0, 7))]
        for tiles in self._batches(self.design.framing.tiles(file)):
            maps = self._maps([crop(scene, tile) for tile in tiles])
            results = self.model.bbox_head.predict_by_feat(*maps, [{"img_shape": (side, side)}] * len(tiles))
            for tile, result in zip(tiles, results, strict=True):
                boxes = tile.boxes_in_image(result.bboxes.tensor.cpu().numpy())
                rows = np.column_stack([boxes, result.scores.cpu().numpy(), result.labels.cpu().numpy()])
                found.append(rows[(rows[:, 5] >= least_score) & _belongs(boxes, tile, file)])
        rows = np.concatenate(found)
        if not len(rows):
            return rows
        merged = torch.from_numpy(rows).float()
        kept = []
        for label in np.unique(rows[:, 6]):
            among = np.flatnonzero(rows[:, 6] == label)
            kept.append(among[nms_rotated(merged[among, :5], merged[among, 5], network.NMS_IOU)[1].numpy()])
        return rows.take(np.concatenate(kept), 0)

    def _detections(self, found: list[Floats]) -> Detections:
        rows = np.concatenate([np.empty((0, 7)), *found])
        image: Integers = np.repeat(np.arange(len(found)), [len(each) for each in found])
        return Detections(
            image, rows[:, :5], np.array(self.design.classes, object)[rows[:, 6].astype(int)], rows[:, 5]
        )


def _best(points: Tensor, boxes: Tensor, scores: Tensor, horizontal: Floats, q: Floats) -> Floats:
    """For each given box (N, 4), the `_HEARD` predictions near it that agree with it best."""
    given = torch.from_numpy(horizontal).float()
    strides_away = torch.cdist((given[:, :2] + given[:, 2:]) / 2, points[:, :2]) / points[:, 2]
    near = strides_away.topk(_NEAREST, largest=False).indices
    centre, size, angle = boxes[near].split([2, 2, 1], -1)
    half = log_extents(size.log(), angle[..., 0], torch.from_numpy(q).float()[:, None]).exp() / 2
    agreement = bbox_overlaps(given[:, None], torch.cat([centre - half, centre + half], -1))[:, 0]
    merit = scores[near] + _AGREEMENT * agreement.clamp(min=1e-3).log()
    return boxes[near.gather(1, merit.topk(_HEARD).indices)].flatten(0, 1).double().numpy()


def _belongs(boxes: Floats, tile: Window, file: ImageFile) -> Flags:
    """Whether each detection lies in the image, and is not the stump of an object that the tile cuts."""
    size, centres = np.array([file.width, file.height]), boxes[:, :2]
    (low, high), extents, edge = np.reshape(tile.bounds, (2, 2)), envelope(boxes), _EDGE / tile.zoom
    # Where a tile ends with the image, no other tile shows more of the object.
    cut_before = (extents[:, :2] < low + edge) & (low > 0.5)
    cut_after = (extents[:, 2:] > high - edge) & (high < size - 0.5)
    return np.asarray((~cut_before & ~cut_after & (centres >= 0) & (centres <= size)).all(1))


def restore(tensors: dict[str, Tensor], settings: dict[str, Any], device: torch.device) -> DetectorEngine:
    """The engine whose `state` this was."""
    design = Design(
        Architecture(**settings["architecture"]),
        settings["coder"] and AngleCoder(**settings["coder"]),
        settings["classes"],
        settings["round_classes"],
        Framing(**settings["framing"]),
        settings["symmetries"],
    )
    model = network.build(design)
    model.load_state_dict(tensors)
    network.place(model, device)
    return DetectorEngine(model.eval(), design, settings["confidence"])
