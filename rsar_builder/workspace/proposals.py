"""Storing what labelling makes: models, drawing styles, proposals and possibly missed objects."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import astuple
from typing import Any

import numpy as np

from rsar_builder.geometry.boxes import Floats, Integers, Names
from rsar_builder.workspace.folder import Workspace
from rsar_builder.workspace.inventory import Model, Style


def add_model(
    workspace: Workspace, engine: str, file: str, sha256: str, inputs: str, description: dict[str, Any]
) -> Model:
    with workspace.transaction() as database:
        (key,) = database.execute(
            "INSERT INTO models (engine, file, sha256, inputs, description)"
            " VALUES (?, ?, ?, ?, ?) RETURNING id",
            (engine, file, sha256, inputs, json.dumps(description, sort_keys=True)),
        ).fetchone()
    return Model(key, engine, file, sha256, inputs, description)


def replace_styles(workspace: Workspace, styles: Iterable[Style]) -> None:
    with workspace.transaction() as database:
        database.execute("DELETE FROM styles")
        database.executemany("INSERT INTO styles VALUES (?, ?, ?, ?, ?, ?)", map(astuple, styles))


def read_bases(workspace: Workspace, object_ids: Integers) -> Integers:
    """The basis of each object's standing proposal, or −1 where it has none."""
    rows = workspace.database.execute(
        "SELECT o.id, p.basis FROM objects o JOIN proposals p ON p.id = o.proposal_id"
    )
    found = np.fromiter(rows, (np.int64, 2))
    bases = np.full(max(found[:, 0].max(initial=0), object_ids.max(initial=0)) + 1, -1)
    bases[found[:, 0]] = found[:, 1]
    return bases[object_ids]


def add_proposals(
    workspace: Workspace,
    model_id: int,
    object_ids: Integers,
    bases: Integers,
    boxes: Floats,
    expected_iou: Floats,
) -> None:
    """Each becomes its object's standing proposal. A person's decision still outranks it."""
    columns = [*boxes.T.tolist(), expected_iou.tolist(), bases.tolist(), object_ids.tolist()]
    with workspace.transaction() as database:
        (last,) = database.execute("SELECT coalesce(max(id), 0) FROM proposals").fetchone()
        database.executemany(
            "INSERT INTO proposals (model_id, cx, cy, w, h, theta, expected_iou, basis, object_id, revision)"
            " SELECT ?, ?, ?, ?, ?, ?, ?, ?, id, revision FROM objects WHERE id = ?",
            ((model_id, *row) for row in zip(*columns, strict=True)),
        )
        database.execute(
            "UPDATE objects SET proposal_id = p.id FROM proposals p"
            " WHERE p.id > ? AND p.object_id = objects.id",
            (last,),
        )


def replace_candidates(
    workspace: Workspace,
    model_id: int,
    searched: Sequence[int],
    image_ids: Integers,
    classes: Names,
    boxes: Floats,
    scores: Floats,
) -> None:
    """These become the only candidates in the images `searched`."""
    columns = [image_ids.tolist(), classes.tolist(), *boxes.T.tolist(), scores.tolist()]
    with workspace.transaction() as database:
        database.execute(
            "DELETE FROM candidates WHERE image_id IN (SELECT value FROM json_each(?))",
            (json.dumps(searched),),
        )
        database.executemany(
            "INSERT INTO candidates (model_id, image_id, class, cx, cy, w, h, theta, score)"
            " VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
            ((model_id, *row) for row in zip(*columns, strict=True)),
        )
