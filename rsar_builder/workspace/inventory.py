"""Reading what a workspace holds: its images, their standing labels and what was set aside."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, fields
from functools import cache
from itertools import pairwise
from typing import Any, Self

import numpy as np
from pydantic import TypeAdapter

from rsar_builder.config.section import Split
from rsar_builder.geometry.boxes import Flags, Floats, Integers, Names
from rsar_builder.images.info import Georeference, ImageFile, Stretch
from rsar_builder.workspace.class_names import LEFT_OUT, ClassNames
from rsar_builder.workspace.folder import Workspace

UNLABELLED = "unlabelled"
PSEUDO_LABEL = "pseudo_label"
PEOPLES_ORIGINS = ("source", "accepted", "adjusted", "added")

_ROWS_AT_ONCE = 20_000  # rows held as Python objects while they are turned into arrays


@dataclass(frozen=True, slots=True)
class Image:
    id: int
    source: str
    name: str
    """Its path within the source."""
    stem: str
    """Its name in every release."""
    split: Split
    split_given: bool
    """Whether the split is the source's own."""
    sha256: str
    dropped: str | None
    """Why cleaning leaves it out."""
    file: ImageFile


@dataclass(frozen=True)
class Labels:
    """The standing label of N objects, ordered by image and then by id."""

    id: Integers
    image_id: Integers
    revision: Integers
    model_id: Integers
    """Of the standing proposal; 0 where there is none."""
    source: Names
    split: Names
    classes: Names
    added_by: Names
    """`ingest`, `clean` or `review`."""
    origin: Names
    """One of `PEOPLES_ORIGINS`, `PSEUDO_LABEL`, `UNLABELLED` or `deleted`."""
    excluded: Names
    """Why a release leaves it out, or None."""
    difficult: Flags
    ambiguous: Flags
    audit: Flags
    arrived_horizontal: Flags
    """Whether it came with a horizontal box only, and so is the engines' to label."""
    expected_iou: Floats
    """NaN but for pseudo-labels."""
    horizontal: Floats
    """(N, 4): the source's box, or the envelope of a box that arrived rotated."""
    boxes: Floats
    """(N, 5): NaN where unlabelled."""

    def __len__(self) -> int:
        return len(self.id)

    def __getitem__(self, rows: Flags | Integers | slice) -> Self:
        return type(self)(*(getattr(self, field.name)[rows] for field in fields(self)))

    def by_image(self) -> Iterator[tuple[int, slice]]:
        """Each image's id with its rows."""
        starts = np.flatnonzero(np.diff(self.image_id, prepend=-1)).tolist()
        for start, stop in pairwise([*starts, len(self)]):
            yield int(self.image_id[start]), slice(start, stop)


@dataclass(frozen=True, slots=True)
class SetAside:
    source: str
    kind: str
    """`image` (one source image with its boxes), `box`, or `file` (labels that could not be read)."""
    file: str
    reason: str
    detail: str
    boxes: int


@dataclass(frozen=True, slots=True)
class Model:
    id: int
    engine: str
    file: str
    sha256: str
    inputs: str
    description: dict[str, Any]


@dataclass(frozen=True, slots=True)
class Style:
    source: str
    class_name: str
    style: str
    """`envelope`, `tight` or `round`."""
    q: float
    boxes: int
    """How many boxes it had when the style was found."""
    looks_round: bool = False
    """What the data say. `style` also follows `[labelling.round]`."""


def read_images(workspace: Workspace, *, with_dropped: bool = False) -> dict[int, Image]:
    """The images that the sources hold now, by id and in its order."""
    roots = {
        name: workspace.root / root
        for name, root in workspace.database.execute("SELECT name, root FROM sources")
    }
    stretches, georeferences = TypeAdapter(Stretch), TypeAdapter(Georeference)
    rows = workspace.database.execute(
        "SELECT id, source, file, stem, split, split_given, sha256, dropped, modified_ns,"
        " width, height, suffix, stretch, georeference"
        " FROM images WHERE present AND (? OR dropped IS NULL) ORDER BY id",
        (with_dropped,),
    )
    images = {}
    for key, source, name, stem, split, given, sha256, dropped, modified_ns, *content in rows:
        width, height, suffix, stretch, place = content
        file = ImageFile(
            roots[source] / name,
            width,
            height,
            suffix,
            stretches.validate_json(stretch) if stretch else None,
            georeferences.validate_json(place) if place else None,
            sha256=sha256,
            modified_ns=modified_ns,
        )
        images[key] = Image(key, source, name, stem, split, bool(given), sha256, dropped, file)
    return images


def read_labels(workspace: Workspace, *, with_excluded: bool = False) -> Labels:
    """Every object's standing label; by default only those that a release would hold."""
    cursor = workspace.database.execute(
        "SELECT source, split, class, added_by, origin, excluded,"
        " id, image_id, revision, coalesce(model_id, 0), difficult, ambiguous, audit, arrived_horizontal,"
        " expected_iou, x0, y0, x1, y1, cx, cy, w, h, theta"
        " FROM labels WHERE ? OR excluded IS NULL ORDER BY image_id, id",
        (with_excluded,),
    )
    shared = np.frompyfunc(cache(lambda text: text), 1, 1)  # one string object for each distinct name
    name_parts, number_parts = [np.empty((0, 6), object)], [np.empty((0, 18))]
    while rows := cursor.fetchmany(_ROWS_AT_ONCE):
        table = np.array(rows, object)
        name_parts.append(shared(table[:, :6]))
        number_parts.append(table[:, 6:].astype(float))
    names, numbers = np.concatenate(name_parts).T, np.concatenate(number_parts)
    integers, flags = numbers[:, :4].T.astype(np.int64), numbers[:, 4:8].T.astype(bool)
    columns: list[Any] = [*integers, *names, *flags, numbers[:, 8], numbers[:, 9:13], numbers[:, 13:]]
    labels = Labels(*columns)
    if _rename_chosen_classes(workspace, labels) and not with_excluded:
        return labels[~labels.excluded.astype(bool)]
    return labels


def _rename_chosen_classes(workspace: Workspace, labels: Labels) -> bool:
    """Gives today's names to the classes that did not come from ingest. Returns whether one is left out."""
    rows = np.flatnonzero((labels.added_by != "ingest") | np.isin(labels.origin, ("accepted", "adjusted")))
    names = np.frompyfunc(ClassNames(workspace).now, 2, 1)(labels.source[rows], labels.classes[rows])
    kept = names != ""
    labels.classes[rows[kept]] = names[kept]
    left_out = rows[~kept & ~labels.excluded[rows].astype(bool)]
    labels.excluded[left_out] = LEFT_OUT
    return bool(left_out.size)


def read_classes(workspace: Workspace) -> list[str]:
    """The dataset's classes: those of `[dataset] classes` in order, then any others alphabetically."""
    found = workspace.database.execute("SELECT DISTINCT source, class FROM labels WHERE excluded IS NULL")
    return ClassNames(workspace).in_order(found)


def read_set_aside(workspace: Workspace) -> list[SetAside]:
    rows = workspace.database.execute(
        "SELECT source, kind, file, reason, detail, boxes FROM set_aside ORDER BY source, file, rowid"
    )
    return [SetAside(*row) for row in rows]


def read_models(workspace: Workspace) -> list[Model]:
    """Oldest first: the last is the one at hand."""
    rows = workspace.database.execute(
        "SELECT id, engine, file, sha256, inputs, description FROM models ORDER BY id"
    )
    return [
        Model(key, engine, file, sha256, inputs, json.loads(text))
        for key, engine, file, sha256, inputs, text in rows
    ]


def read_styles(workspace: Workspace) -> list[Style]:
    rows = workspace.database.execute("SELECT * FROM styles ORDER BY source, class")
    return [Style(source, name, style, q, n, bool(looks)) for source, name, style, q, n, looks in rows]
