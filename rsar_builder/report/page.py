"""Writing the page."""

import base64
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

import jinja2
import numpy as np

from rsar_builder import __version__, drawing
from rsar_builder.errors import ConfigError
from rsar_builder.files import replacing
from rsar_builder.formats.manifest import is_release
from rsar_builder.report import facts, galleries, tables
from rsar_builder.snapshot import check_output, first_sightings
from rsar_builder.workspace import Workspace
from rsar_builder.workspace.folder import CONFIG_NAME

if TYPE_CHECKING:
    from rsar_builder.metrics import Comparison


@dataclass(frozen=True)
class Reported:
    path: Path
    images: int
    boxes: int
    missing_pictures: int
    """Chips left out because their image could not be read."""


def report(
    folder: str | PathLike[str], output: Path | None = None, scores: Sequence["Comparison"] = ()
) -> Reported:
    """Writes the page about the workspace or the release in `folder`.

    It goes to `output`: by default `report.html` in the workspace, or `NAME-report.html` beside the release.
    `scores` against known truth get a section of their own; the first is over all boxes.
    """
    root = Path(folder).resolve()
    released = is_release(root)
    if not released and not (root / CONFIG_NAME).is_file():
        raise ConfigError(
            f"{folder} is neither a workspace nor a release. "
            "Pass a workspace with -w DIR, or a release such as releases/0.1.0."
        )
    path = output or (root.with_name(f"{root.name}-report.html") if released else root / "report.html")
    check_output(path, "--output", (".html", ".htm"))
    if released:
        known = facts.of_release(root)
    else:
        with Workspace(root) as workspace:
            known = facts.of_workspace(workspace)

    contents = known.snapshot.contents
    once = first_sightings(contents.boxes)
    objects = contents.boxes[once]
    by_class = tables.rows_by_class(known.classes, objects)
    samples, doubtful = galleries.sample_rows(by_class), galleries.least_certain_rows(objects)
    wanted = {int(row) for rows in (*samples.values(), doubtful) for row in rows}
    chips = galleries.cut_chips(known.snapshot, objects, wanted)
    sources = tables.source_rows(contents, once)
    funnel = tables.funnel(known, sources)
    expected = objects.expected_iou[np.isfinite(objects.expected_iou)]
    page = _template().render(
        facts=known,
        builder=__version__,
        scores=scores,
        sources=sources,
        splits=tables.split_rows(contents),
        tiles=sum(bool(image.tile_of) for image in contents.images),
        funnel=funnel,
        classes=[tables.class_row(name, objects.boxes[rows]) for name, rows in by_class.items()],
        axes=(tables.AREA, tables.ANGLE, tables.ASPECT),
        origins=Counter(objects.origin.tolist()),
        ambiguous=int(objects.ambiguous.sum()),
        expected=tables.Histogram.of(expected, tables.EXPECTED_IOU, bins=80),
        mean_expected=float(expected.mean()) if len(expected) else None,
        samples={name: [row for row in rows.tolist() if row in chips] for name, rows in samples.items()},
        doubtful=[row for row in doubtful.tolist() if row in chips],
        chips=chips,
        missing=len(wanted) - len(chips),
    )
    with replacing(path) as draft:
        draft.write_text(page, "utf-8", newline="\n")
    return Reported(path, funnel.kept.images, funnel.kept.boxes, len(wanted) - len(chips))


def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        n="{:,}".format,
        share="{:.1%}".format,
        score="{:.3f}".format,
        jpeg=lambda data: f"data:image/jpeg;base64,{base64.b64encode(data).decode()}",
        points=lambda corners: " ".join(f"{value:.1f}" for value in corners.flat),
        colour=lambda bgr: f"#{bytes(bgr[::-1]).hex()}",
    )
    environment.globals.update(
        CHIP=galleries.CHIP, ROW=galleries.ROW, BEFORE=drawing.SOURCE_COLOUR, AFTER=drawing.LABEL_COLOUR
    )
    return environment.get_template("page.html")
