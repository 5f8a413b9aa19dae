"""People's decisions: which annotation each came from, which one stands, and which are disputed."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

from rsar_builder.geometry.boxes import envelope
from rsar_builder.workspace.class_names import ClassNames
from rsar_builder.workspace.folder import Workspace
from rsar_builder.workspace.review_tasks import Box, Cell, Task

Verdict: TypeAlias = Literal["accepted", "adjusted", "added", "deleted"]


@dataclass(frozen=True, slots=True)
class Opinion:
    """What one annotation says of one object."""

    object_id: int
    revision: int
    verdict: Verdict
    class_name: str | None
    """None where it is the object's own."""
    box: Box | None
    ambiguous: bool = False


@dataclass(frozen=True, slots=True)
class Decision:
    id: int
    opinion: Opinion
    annotator: str
    decided_at: str
    task_key: str | None
    annotation: int | None
    overrules: int


@dataclass(frozen=True, slots=True)
class Known:
    """An object as it is now."""

    id: int
    revision: int
    class_name: str
    """As it arrived."""
    added: bool
    """Whether a person added it in review."""
    box: Box
    """The box that stands, else the source's."""


_DECISIONS = """
SELECT d.id, d.object_id, d.revision, d.verdict, d.class, d.cx, d.cy, d.w, d.h, d.theta, d.ambiguous,
    d.annotator, d.decided_at, a.task_key, a.annotation, coalesce(a.overrules, 0)
FROM decisions d LEFT JOIN review_answers a ON a.decision_id = d.id
WHERE NOT coalesce(a.withdrawn, 0)
"""
_KNOWN = """
SELECT o.id, o.revision, o.class, o.added_by = 'review',
    coalesce(d.cx, o.cx, p.cx, (x0 + x1) / 2), coalesce(d.cy, o.cy, p.cy, (y0 + y1) / 2),
    coalesce(d.w, o.w, p.w, x1 - x0), coalesce(d.h, o.h, p.h, y1 - y0), coalesce(d.theta, o.theta, p.theta, 0)
FROM objects o LEFT JOIN proposals p ON p.id = o.proposal_id LEFT JOIN decisions d ON d.id = o.decision_id
"""


def read_object(workspace: Workspace, object_id: int) -> Known:
    return _known(workspace.database.execute(f"{_KNOWN} WHERE o.id = ?", (object_id,)).fetchone())


def read_objects(workspace: Workspace, image_id: int) -> list[Known]:
    """An image's objects, those deleted in review too."""
    rows = workspace.database.execute(
        f"{_KNOWN} WHERE image_id = ? AND present AND dropped IS NULL", (image_id,)
    )
    return [_known(row) for row in rows]


def image_holds(workspace: Workspace, cell: Cell, box: Box) -> bool:
    """Whether the image still has the pixels that the cell showed, and the box's centre lies on it."""
    rows = workspace.database.execute(
        "SELECT 1 FROM images WHERE id = ? AND sha256 = ?"
        " AND ? BETWEEN 0 AND width AND ? BETWEEN 0 AND height",
        (cell.image_id, cell.sha256, *box[:2]),
    )
    return rows.fetchone() is not None


def read_source(workspace: Workspace, known: Known) -> str:
    query = "SELECT source FROM objects o JOIN images i ON i.id = image_id WHERE o.id = ?"
    return str(workspace.database.execute(query, (known.id,)).fetchone()[0])


def read_every_class(workspace: Workspace) -> list[str]:
    """Every class that is listed, or that an object or a detection has or arrived with."""
    rows = workspace.database.execute(
        "SELECT source, class FROM labels UNION SELECT source, class FROM images JOIN ("
        " SELECT image_id, class FROM objects WHERE present UNION ALL SELECT image_id, class FROM candidates"
        ") ON id = image_id WHERE present"
    )
    return ClassNames(workspace).in_order(rows)


def read_candidates(workspace: Workspace) -> list[tuple[int, str, Box, float]]:
    """The image, class, box and score of each detection that matches no source box, surest first."""
    rows = workspace.database.execute(
        "SELECT image_id, source, class, cx, cy, w, h, theta, score"
        " FROM candidates c JOIN images i ON i.id = image_id ORDER BY score DESC, c.id"
    )
    names = ClassNames(workspace)
    return [(row[0], name, row[3:8], row[8]) for row in rows if (name := names.now(*row[1:3]))]


def store_object(workspace: Workspace, image_id: int, class_name: str, box: Box) -> Known:
    """Adds an object that a person drew. Whenever no decision stands for it, it counts as unreviewed."""
    (key,) = workspace.database.execute(
        "INSERT INTO objects"
        " (image_id, added_by, class, x0, y0, x1, y1, cx, cy, w, h, theta, origin, expected_iou)"
        " VALUES (?, 'review', ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, 'pseudo_label', 0) RETURNING id",
        (image_id, class_name, *envelope(box)[0].tolist(), *box),
    ).fetchone()
    return Known(key, 1, class_name, True, box)


def read_task_decisions(workspace: Workspace, task: Task) -> list[Decision]:
    rows = workspace.database.execute(f"{_DECISIONS} AND a.task_key = ?", (task.key,))
    return [_decision(row) for row in rows]


def read_object_decisions(workspace: Workspace, known: Known) -> list[Decision]:
    """Those on its present revision that have not been withdrawn, oldest first."""
    rows = workspace.database.execute(
        f"{_DECISIONS} AND d.object_id = ? AND d.revision = ? ORDER BY d.decided_at, d.id",
        (known.id, known.revision),
    )
    return [_decision(row) for row in rows]


def store_decision(
    workspace: Workspace, task: Task, annotation: int, annotator: str, decided_at: str, opinion: Opinion
) -> int:
    (key,) = workspace.database.execute(
        "INSERT INTO decisions (object_id, revision, verdict, class, cx, cy, w, h, theta, ambiguous, audit,"
        " annotator, decided_at) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?) RETURNING id",
        (
            *(opinion.object_id, opinion.revision, opinion.verdict, opinion.class_name),
            *(opinion.box or (None,) * 5),
            *(opinion.ambiguous, task.kind == "audit" and opinion.verdict != "added", annotator, decided_at),
        ),
    ).fetchone()
    workspace.database.execute(
        "INSERT INTO review_answers VALUES (?, ?, ?, ?, 0)", (key, task.key, annotation, task.overrules)
    )
    return int(key)


def store_withdrawals(workspace: Workspace, decisions: Iterable[Decision]) -> None:
    workspace.database.executemany(
        "UPDATE review_answers SET withdrawn = 1 WHERE decision_id = ?", [(each.id,) for each in decisions]
    )


def store_standing(workspace: Workspace, known: Known, decision: Decision | None, *, disputed: bool) -> None:
    database = workspace.database
    database.execute("UPDATE objects SET decision_id = ? WHERE id = ?", (decision and decision.id, known.id))
    database.execute("DELETE FROM review_disputes WHERE object_id = ?", (known.id,))
    if disputed:
        database.execute("INSERT INTO review_disputes VALUES (?, ?)", (known.id, known.revision))


def store_retraction(workspace: Workspace, known: Known, retracted: Decision) -> None:
    """Deletes an added object that nobody stands behind any more. Any later decision replaces this one."""
    (key,) = workspace.database.execute(
        "INSERT INTO decisions (object_id, revision, verdict, annotator, decided_at)"
        " VALUES (?, ?, 'deleted', ?, ?) RETURNING id",
        (known.id, known.revision, retracted.annotator, retracted.decided_at),
    ).fetchone()
    workspace.database.execute(
        "INSERT INTO review_answers"
        " SELECT ?, task_key, annotation, 0, 1 FROM review_answers WHERE decision_id = ?",
        (key, retracted.id),
    )
    workspace.database.execute("UPDATE objects SET decision_id = ? WHERE id = ?", (key, known.id))


def read_disputed(workspace: Workspace) -> dict[int, tuple[str, str]]:
    """The objects that annotators disagree on, each with its source and its image's file."""
    rows = workspace.database.execute(
        "SELECT l.id, l.source, i.file FROM review_disputes r"
        " JOIN labels l ON l.id = r.object_id AND l.revision = r.revision JOIN images i ON i.id = l.image_id"
        " WHERE l.excluded IS NULL ORDER BY l.id"
    )
    return {key: (source, file) for key, source, file in rows}


def _known(row: tuple[Any, ...]) -> Known:
    return Known(row[0], row[1], row[2], bool(row[3]), row[4:])


def _decision(row: tuple[Any, ...]) -> Decision:
    box = None if row[5] is None else row[5:10]
    return Decision(row[0], Opinion(row[1], row[2], row[3], row[4], box, bool(row[10])), *row[11:])
