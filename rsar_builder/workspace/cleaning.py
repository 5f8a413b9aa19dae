"""What cleaning changes in the inventory. Each cleaning states all of it anew, so any of it can be undone."""

import hashlib
import sqlite3
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import astuple, dataclass, field

from rsar_builder.config.section import Split
from rsar_builder.workspace.findings import Finding
from rsar_builder.workspace.folder import Workspace

CLEANED = "clean"  # the stamp of the last cleaning
_CARRIED = "carried JOIN objects ON objects.id = object_id"
# A carried object belongs to its image for good once a person has decided on it there,
# or when the copy that holds its decision has left the sources. New pixels withdraw every decision.
_REVOCABLE = (
    "((objects.decision_id IS NULL OR objects.decision_id IS carried.decision_id)"
    " AND (carried.decision_id IS NULL OR (SELECT present FROM images WHERE images.id = copy_id)))"
)
# The images on which a person's decision can change what cleaning does.
_CONTESTED = (
    "SELECT image_id FROM findings WHERE kind NOT IN ('overlap', 'same_ground')"
    " UNION SELECT other_id FROM findings WHERE kind = 'copy'"
    " UNION SELECT image_id FROM searched WHERE plain"
    f" UNION SELECT image_id FROM {_CARRIED}"
)


@dataclass(frozen=True, slots=True)
class Carried:
    """A label on a dropped copy, placed on the image that is kept."""

    original: str
    """Changes whenever the label or its place does."""
    object_id: int
    """On the copy."""
    image_id: int
    horizontal: Sequence[float]
    box: Sequence[float | None]
    replaced_id: int | None


@dataclass
class Changes:
    dropped_images: dict[int, str] = field(default_factory=dict)
    dropped_objects: dict[int, str] = field(default_factory=dict)
    splits: dict[int, Split] = field(default_factory=dict)
    """Of the images that are not in the split that ingest assigned."""
    carried: list[Carried] = field(default_factory=list)


@dataclass(frozen=True)
class History:
    """What earlier cleanings and releases bind the next cleaning to."""

    released: set[int]
    assigned: dict[int, Split]
    """For each moved image, the split that ingest gave it."""
    decided: dict[int, int]
    """The decision that stands, for each object that has one."""
    carried: set[int]
    """Objects that cleaning added and may take back."""
    replaced: set[int]
    """Objects that gave way to a carried one that cannot be taken back."""


def read_history(workspace: Workspace) -> History:
    def ids(query: str) -> set[int]:
        return {key for (key,) in workspace.database.execute(query) if key}

    moves = "SELECT id, assigned FROM moves JOIN images ON id = image_id WHERE NOT split_given"
    return History(
        ids("SELECT image_id FROM released"),
        dict(workspace.database.execute(moves)),
        dict(workspace.database.execute("SELECT id, decision_id FROM objects WHERE decision_id IS NOT NULL")),
        ids(f"SELECT id FROM {_CARRIED} WHERE {_REVOCABLE}"),
        ids(f"SELECT replaced_id FROM {_CARRIED} WHERE objects.present AND NOT {_REVOCABLE}"),
    )


def is_cleaned(workspace: Workspace) -> bool:
    """Whether nothing that matters to cleaning has changed since the last one."""
    return workspace.stamp(CLEANED) == _digest_inputs(workspace)


def _digest_inputs(workspace: Workspace) -> str:
    """Changes with anything that cleaning depends on. Proposals and most decisions are not among those."""
    digest = hashlib.sha256(workspace.config.clean.model_dump_json().encode())
    for query in (
        "SELECT group_concat(id || sha256 || split || split_given || (id IN (SELECT image_id FROM searched)))"
        " FROM images WHERE present GROUP BY id / 4096",
        "SELECT group_concat(json_array(id, revision, class, difficult, origin))"
        " FROM objects WHERE present AND added_by != 'review' GROUP BY id / 4096",
        "SELECT json_array(id, decision_id) FROM objects"
        f" WHERE present AND image_id IN ({_CONTESTED}) ORDER BY id",
    ):
        for (text,) in workspace.database.execute(query):
            digest.update(text.encode())
    return digest.hexdigest()


def count_changes(workspace: Workspace) -> tuple[int, int, int, int, int]:
    """Images in all, dropped and moved; then the sources' boxes dropped, and boxes carried."""
    images = workspace.database.execute(
        "SELECT count(*), count(dropped), count(image_id)"
        " FROM images LEFT JOIN moves ON image_id = id WHERE present"
    ).fetchone()
    boxes = workspace.database.execute(
        "SELECT count(iif(added_by = 'ingest', coalesce(i.dropped, o.dropped), NULL)),"
        " count(iif(added_by = 'clean', 1, NULL))"
        " FROM objects o JOIN images i ON i.id = image_id WHERE o.present AND i.present"
    ).fetchone()
    return images[0], images[1], images[2], boxes[0], boxes[1]


def store_cleaning(workspace: Workspace, changes: Changes, findings: Iterable[Finding]) -> None:
    with workspace.transaction() as database:
        for table, dropped in (("images", changes.dropped_images), ("objects", changes.dropped_objects)):
            database.execute(f"UPDATE {table} SET dropped = NULL WHERE dropped IS NOT NULL AND present")
            database.executemany(f"UPDATE {table} SET dropped = ?2 WHERE id = ?1", dropped.items())
        _move(database, changes.splits)
        database.execute(
            f"UPDATE objects SET present = 0 WHERE id IN (SELECT id FROM {_CARRIED} WHERE {_REVOCABLE})"
        )
        for label in changes.carried:
            _carry(database, label)
        database.execute("DELETE FROM findings")
        database.executemany("INSERT INTO findings VALUES (?, ?, ?, ?, ?, ?, ?)", map(astuple, findings))
        workspace.set_stamp(CLEANED, _digest_inputs(workspace))


def _move(database: sqlite3.Connection, splits: Mapping[int, Split]) -> None:
    # An image that has left its source keeps its place, in case it was released and comes back.
    database.execute(
        "UPDATE images SET split = assigned FROM moves WHERE image_id = id AND present AND NOT split_given"
    )
    database.execute("DELETE FROM moves WHERE image_id IN (SELECT id FROM images WHERE present)")
    for row in splits.items():
        database.execute("INSERT INTO moves SELECT id, split FROM images WHERE id = ?", row[:1])
        database.execute("UPDATE images SET split = ?2 WHERE id = ?1", row)


def _carry(database: sqlite3.Connection, label: Carried) -> None:
    # An object that was revised has lost the decision that came with it, so it cannot serve again.
    database.execute(
        "DELETE FROM carried WHERE original = ? AND (SELECT revision FROM objects WHERE id = object_id) > 1",
        (label.original,),
    )
    known = database.execute(
        "UPDATE carried SET replaced_id = ? WHERE original = ? RETURNING object_id",
        (label.replaced_id, label.original),
    ).fetchall()
    if known:
        database.execute("UPDATE objects SET present = 1 WHERE id = ?", known[0])
        return
    box = ", ".join(f"iif(cx IS NULL, NULL, ?{number})" for number in range(3, 8))
    object_id = database.execute(
        "INSERT INTO objects (image_id, added_by, class, cx, cy, w, h, theta, x0, y0, x1, y1,"
        f" origin, expected_iou, difficult) SELECT ?2, 'clean', class, {box}, ?8, ?9, ?10, ?11,"
        " origin, expected_iou, difficult FROM objects WHERE id = ?1",
        (label.object_id, label.image_id, *label.box, *label.horizontal),
    ).lastrowid
    decided = database.execute(
        "INSERT INTO decisions (object_id, revision, verdict, class, cx, cy, w, h, theta, ambiguous,"
        f" annotator, decided_at) SELECT ?2, 1, verdict, class, {box}, ambiguous, annotator, decided_at"
        " FROM decisions WHERE id = (SELECT decision_id FROM objects WHERE id = ?1)",
        (label.object_id, object_id, *label.box),
    )
    decision_id = decided.lastrowid if decided.rowcount else None
    database.execute("UPDATE objects SET decision_id = ? WHERE id = ?", (decision_id, object_id))
    database.execute(
        "INSERT INTO carried SELECT ?, image_id, ?, ?, ? FROM objects WHERE id = ?",
        (object_id, label.original, decision_id, label.replaced_id, label.object_id),
    )
