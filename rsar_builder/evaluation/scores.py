"""Scoring labels, and the horizontal boxes that they were made from, against the truth."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from itertools import pairwise
from os import PathLike
from pathlib import Path

import numpy as np

from rsar_builder.errors import ConfigError
from rsar_builder.evaluation.reading import read_candidate, read_truth
from rsar_builder.evaluation.worst import draw_worst
from rsar_builder.geometry.boxes import Flags, Floats, Names, corners, from_horizontal, wrap
from rsar_builder.memory import collecting_seldom
from rsar_builder.metrics import AP_THRESHOLDS, Boxes, Comparison, Overlaps, Quality
from rsar_builder.snapshot import check_output

_SIZES = (0, 16, 32, 96, np.inf)  # the root of a true box's area; the last three groups' bounds are COCO's
_TILTS = (0, 5, 15, 30, 45)  # degrees from the nearest image axis


@dataclass(frozen=True)
class AveragePrecision:
    ap50: float
    ap75: float
    map: float


@dataclass(frozen=True)
class WorstCase:
    image: str
    class_name: str
    x: float
    y: float
    """The true box's centre."""
    iou: float


@dataclass(frozen=True)
class Evaluation(Quality):
    """The labels' quality over all true boxes on the images that they cover."""

    coverage: float
    """The share of the true boxes that lie on those images."""
    extra_boxes: int
    """Labels beyond the number of true boxes on their image."""
    unchanged: Quality
    unchanged_is_envelope: bool
    """True where the sources' own boxes are unknown, and the truth's envelopes stand in for them."""
    precision: AveragePrecision
    unchanged_precision: AveragePrecision
    precision_by_class: dict[str, AveragePrecision]
    unchanged_precision_by_class: dict[str, AveragePrecision]
    by_source: list[Comparison]
    by_class: list[Comparison]
    by_size: list[Comparison]
    by_angle: list[Comparison]
    worst: list[WorstCase]
    picture: Path | None
    """Where the worst cases were drawn."""
    notes: list[str]


@collecting_seldom()
def evaluate(
    labels: str | PathLike[str],
    truth: str | PathLike[str],
    *,
    only: Path | None = None,
    source: str | None = None,
    images: Path | None = None,
    picture: Path | None = None,
    cases: int = 24,
) -> Evaluation:
    """Scores a workspace, a release or a folder of DOTA files against a folder of DOTA files.

    `only` lists the images to score, and `source` names the one to score. The `cases` worst are drawn
    to `picture`, for which a folder of DOTA files may need `images`.
    """
    if picture:
        check_output(picture, "--worst", (".png", ".jpg", ".jpeg"))
    known = read_truth(Path(truth), only)
    candidate = read_candidate(Path(labels), known, source, images)
    expected, given = known.boxes[np.isin(known.boxes.image, list(candidate.sources))], candidate.labels
    if not len(expected):
        raise ConfigError(
            f"No image of {labels} has true boxes in {truth}. A truth file must have its image's stem, "
            f"as 000001.txt is for 000001.png. The first there is {next(iter(known.stems))}.txt."
        )
    unchanged = candidate.unchanged
    if unchanged is None:
        unchanged = Boxes.of(expected.image, corners(from_horizontal(expected.envelopes)), expected.classes)
    overlaps = Overlaps(expected, given), Overlaps(expected, unchanged)
    pairing, baseline = (each.pair_up() for each in overlaps)
    precision, baseline_precision = (each.average_precision() for each in overlaps)

    def compare(groups: dict[str, Flags]) -> list[Comparison]:
        return [
            Comparison(name, pairing.quality(rows), baseline.quality(rows)) for name, rows in groups.items()
        ]

    notes = candidate.notes.copy()
    if absent := sorted(set(expected.classes) - set(given.classes)):
        notes.append(f"No label has the class {', '.join(absent[:8])}, so its AP is 0. IoU ignores classes.")
    worst = np.argsort(pairing.iou, kind="stable")[:cases]
    stems = list(known.stems)
    if picture:
        layers = [(unchanged, baseline.partner[worst]), (given, pairing.partner[worst])]
        if not draw_worst(picture, candidate, stems, expected[worst], pairing.iou[worst], *layers):
            picture = None
            notes.append(
                "The worst cases are not drawn, since their images were not found. Pass --images DIR."
            )
    counts = [np.bincount(each.image, minlength=len(stems)) for each in (given, expected)]
    sides = np.linalg.norm(np.diff(expected.corners[:, :3], axis=1), axis=2)
    sources = np.array([candidate.sources[image] for image in expected.image.tolist()], object)
    return Evaluation(
        **asdict(pairing.quality()),
        coverage=len(expected) / len(known.boxes),
        extra_boxes=int((counts[0] - counts[1]).clip(0).sum()),
        unchanged=baseline.quality(),
        unchanged_is_envelope=candidate.unchanged is None,
        precision=_summarise(list(precision.values())),
        unchanged_precision=_summarise(list(baseline_precision.values())),
        precision_by_class={name: _summarise([each]) for name, each in precision.items()},
        unchanged_precision_by_class={name: _summarise([each]) for name, each in baseline_precision.items()},
        by_source=compare(_by_name(sources)),
        by_class=compare(_by_name(expected.classes)),
        by_size=compare(_by_range(np.sqrt(sides.prod(1)), _SIZES, " px")),
        by_angle=compare(_by_range(np.degrees(np.abs(wrap(2 * expected.headings))) / 2, _TILTS, "°")),
        worst=[
            WorstCase(stems[expected.image[row]], expected.classes[row], x, y, float(pairing.iou[row]))
            for row, (x, y) in zip(worst, expected.corners[worst].mean(1).round(1).tolist(), strict=True)
        ],
        picture=picture,
        notes=notes,
    )


def _summarise(classes: list[Floats]) -> AveragePrecision:
    mean = np.mean(classes, 0) if classes else np.full(len(AP_THRESHOLDS), np.nan)
    at = dict(zip(AP_THRESHOLDS.tolist(), mean.tolist(), strict=True))
    return AveragePrecision(at[0.5], at[0.75], float(mean.mean()))


def _by_name(names: Names) -> dict[str, Flags]:
    return {name: names == name for name in sorted(set(names)) if name}


def _by_range(values: Floats, bounds: Sequence[float], unit: str) -> dict[str, Flags]:
    place = np.digitize(values, bounds[1:-1])
    return {
        f"{low} to {high}{unit}" if np.isfinite(high) else f"over {low}{unit}": place == index
        for index, (low, high) in enumerate(pairwise(bounds))
        if index in place
    }
