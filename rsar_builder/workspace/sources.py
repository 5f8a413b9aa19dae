"""Writing what ingest finds. Images and objects are never deleted, only marked as no longer present."""

import json
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import astuple
from typing import NamedTuple

from pydantic_core import to_json

from rsar_builder.config.section import Split
from rsar_builder.images.info import ImageFile
from rsar_builder.workspace.folder import Workspace
from rsar_builder.workspace.inventory import SetAside


class Placement(NamedTuple):
    """Where an image lies, what it is called and which split it is in."""

    source: str
    file: str
    stem: str
    split: Split
    split_given: bool
    bytes: int
    modified_ns: int
    present: bool = True


class StoredImage(NamedTuple):
    id: int
    width: int
    height: int
    sha256: str
    pixels_crc: int | None
    placement: Placement


class SourceBox(NamedTuple):
    """An object as its source has it."""

    horizontal: tuple[float, ...]
    rotated: tuple[float | None, ...]
    """All None for a box that arrived horizontal."""
    class_name: str
    origin: str | None
    expected_iou: float | None
    difficult: bool


class StoredObject(NamedTuple):
    id: int
    present: bool
    box: SourceBox


class StoredSource(NamedTuple):
    format: str
    signature: str | None
    notes: list[str]


_PLACEMENT = ", ".join(Placement._fields)
_CONTENT = "width, height, suffix, stretch, georeference, sha256, pixels_crc"
_GEOMETRY = "x0, y0, x1, y1, cx, cy, w, h, theta"
_DESCRIPTION = "class, origin, expected_iou, difficult"


def read_sources(workspace: Workspace) -> dict[str, StoredSource]:
    rows = workspace.database.execute("SELECT name, format, signature, notes FROM sources")
    return {name: StoredSource(kind, signature, json.loads(notes)) for name, kind, signature, notes in rows}


def unfinished_sources(workspace: Workspace) -> dict[str, str]:
    """The sources in which the workspace lags behind `rsar.toml`, each with a few words on how."""
    listed = workspace.config.sources.keys()
    query = "SELECT name FROM sources WHERE EXISTS (SELECT * FROM images WHERE source = name AND present)"
    held = {name for (name,) in workspace.database.execute(query)}
    stopped = (name for name, source in read_sources(workspace).items() if source.signature is None)
    return (
        dict.fromkeys(listed - held, "is not ingested yet")
        | dict.fromkeys(stopped, "is only partly ingested")
        | dict.fromkeys(held - listed, "is no longer in rsar.toml")
    )


def begin_source(workspace: Workspace, name: str, format_name: str, root: str) -> None:
    workspace.database.execute(
        "INSERT INTO sources (name, format, root, signature) VALUES (?1, ?2, ?3, NULL)"
        " ON CONFLICT DO UPDATE SET format = ?2, root = ?3, signature = NULL",
        (name, format_name, root),
    )


def finish_source(
    workspace: Workspace,
    name: str,
    signature: str,
    image_ids: Iterable[int] = (),
    set_aside: Iterable[SetAside] = (),
    notes: Sequence[str] = (),
) -> None:
    """Records that the source holds these images and no others."""
    with workspace.transaction() as database:
        database.execute(
            "UPDATE images SET present = 0"
            " WHERE source = ? AND present AND id NOT IN (SELECT value FROM json_each(?))",
            (name, json.dumps(list(image_ids))),
        )
        _move_styles(workspace, name)
        database.execute("DELETE FROM set_aside WHERE source = ?", (name,))
        database.executemany("INSERT INTO set_aside VALUES (?, ?, ?, ?, ?, ?)", map(astuple, set_aside))
        database.execute(
            "UPDATE sources SET signature = ?, notes = ? WHERE name = ?", (signature, json.dumps(notes), name)
        )


def _move_styles(workspace: Workspace, source: str) -> None:
    """A drawing style was found from boxes, so it follows most of them to their new class.

    A class that is left without one has its style found by the next labelling.
    """
    query = workspace.database.execute
    updated = "earlier_class NOT NULL AND (SELECT source FROM images WHERE id = image_id) = ?"
    if query(f"SELECT 1 FROM objects WHERE {updated} AND earlier_class != class", (source,)).fetchone():
        moves = query(
            "SELECT old, new, 2 * boxes > sum(boxes) OVER (PARTITION BY old) FROM"
            " (SELECT coalesce(earlier_class, class) AS old, class AS new, count(*) AS boxes"
            " FROM objects o JOIN images i ON i.id = image_id"
            " WHERE source = ? AND o.present AND i.present AND added_by = 'ingest' GROUP BY 1, 2)"
            " ORDER BY boxes, old = new, old",
            (source,),
        ).fetchall()
        styles = {row[1]: row[2:] for row in query("SELECT * FROM styles WHERE source = ?", (source,))}
        for name in {name for move in moves for name in move[:2]}:
            query("DELETE FROM styles WHERE source = ? AND class = ?", (source, name))
        largest_part = {new: (old, is_most) for old, new, is_most in moves}
        for new, (old, is_most) in largest_part.items():
            if is_most and old in styles:
                query(f"INSERT INTO styles VALUES ({_marks(6)})", (source, new, *styles[old]))
    query(f"UPDATE objects SET earlier_class = NULL WHERE {updated}", (source,))


def read_stored_images(workspace: Workspace, source: str) -> list[StoredImage]:
    """Every image that the source ever had, and those that other sources no longer have."""
    rows = workspace.database.execute(
        f"SELECT id, width, height, sha256, pixels_crc, {_PLACEMENT} FROM images"
        " WHERE source = ? OR NOT present ORDER BY id",
        (source,),
    )
    return [StoredImage._make((*row[:5], Placement._make(row[5:]))) for row in rows]


def read_stems(workspace: Workspace) -> list[str]:
    return [stem for (stem,) in workspace.database.execute("SELECT stem FROM images")]


def read_checksums(workspace: Workspace) -> set[str]:
    return {sha256 for (sha256,) in workspace.database.execute("SELECT sha256 FROM images WHERE present")}


def add_image(workspace: Workspace, placement: Placement, file: ImageFile, sha256: str, crc: int) -> int:
    cursor = workspace.database.execute(
        f"INSERT INTO images ({_PLACEMENT}, {_CONTENT}) VALUES ({_marks(15)})",
        (*placement, *_content(file), sha256, crc),
    )
    return int(cursor.lastrowid or 0)


def place_image(workspace: Workspace, image_id: int, placement: Placement) -> None:
    workspace.database.execute(
        f"UPDATE images SET ({_PLACEMENT}) = ({_marks(8)}) WHERE id = ?", (*placement, image_id)
    )


def replace_content(workspace: Workspace, image_id: int, file: ImageFile, sha256: str, crc: int) -> None:
    workspace.database.execute(
        f"UPDATE images SET ({_CONTENT}) = ({_marks(7)}) WHERE id = ?",
        (*_content(file), sha256, crc, image_id),
    )


def revise_objects_of(workspace: Workspace, image_id: int) -> None:
    """Asks again for the label and the review of everything in an image whose pixels changed."""
    workspace.database.execute("UPDATE objects SET revision = revision + 1 WHERE image_id = ?", (image_id,))


def read_stored_objects(workspace: Workspace, image_ids: Sequence[int]) -> dict[int, list[StoredObject]]:
    """By image, the objects that came from its source, with those that it no longer has."""
    rows = workspace.database.execute(
        f"SELECT image_id, id, present, {_GEOMETRY}, {_DESCRIPTION} FROM objects"
        " WHERE image_id IN (SELECT value FROM json_each(?)) AND added_by = 'ingest' ORDER BY id",
        (json.dumps(image_ids),),
    )
    objects = defaultdict(list)
    for row in rows:
        objects[row[0]].append(StoredObject(row[1], row[2], SourceBox(row[3:7], row[7:12], *row[12:])))
    return objects


def add_objects(workspace: Workspace, image_id: int, boxes: Iterable[SourceBox]) -> None:
    workspace.database.executemany(
        f"INSERT INTO objects (image_id, {_GEOMETRY}, {_DESCRIPTION}) VALUES ({_marks(14)})",
        [(image_id, *box.horizontal, *box.rotated, *box[2:]) for box in boxes],
    )


def update_object(workspace: Workspace, object_id: int, box: SourceBox, *, revised: bool) -> None:
    """A revision withdraws the object's proposal and decision, which stay in its history."""
    workspace.database.execute(
        f"UPDATE objects SET ({_GEOMETRY}, {_DESCRIPTION}) = ({_marks(13)}), present = 1,"
        " earlier_class = coalesce(earlier_class, class), revision = revision + ? WHERE id = ?",
        (*box.horizontal, *box.rotated, *box[2:], revised, object_id),
    )


def remove_object(workspace: Workspace, object_id: int) -> None:
    workspace.database.execute("UPDATE objects SET present = 0 WHERE id = ?", (object_id,))


def count_images(workspace: Workspace, source: str) -> dict[str, int]:
    """By split."""
    return dict(
        workspace.database.execute(
            "SELECT split, count(*) FROM images WHERE source = ? AND present GROUP BY split", (source,)
        )
    )


def count_boxes(workspace: Workspace) -> list[tuple[str, str, int, int]]:
    """Each source and class, with its boxes and how many of them arrived rotated."""
    return workspace.database.execute(
        "SELECT source, class, count(*), count(cx) FROM objects o JOIN images i ON i.id = o.image_id"
        " WHERE o.present AND i.present AND added_by = 'ingest' GROUP BY source, class"
    ).fetchall()


def count_set_aside(workspace: Workspace, source: str) -> list[tuple[str, str, int, int, str, str]]:
    """Each kind and reason, with its cases, their boxes, and the first case's file and detail."""
    rows = workspace.database.execute(
        "SELECT kind, reason, count(*), sum(boxes), file, detail, min(rowid) FROM set_aside"
        " WHERE source = ? GROUP BY kind, reason ORDER BY count(*) DESC",
        (source,),
    )
    return [row[:6] for row in rows]


def _marks(count: int) -> str:
    return ", ".join("?" * count)


def _content(file: ImageFile) -> tuple[object, ...]:
    stretch, place = (part and to_json(part).decode() for part in (file.stretch, file.georeference))
    return file.width, file.height, file.suffix, stretch, place
