"""Cleaning's findings, and what the other stages hand to it."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, TypeAlias

from rsar_builder.workspace.folder import Workspace

Kind: TypeAlias = Literal[
    "copy", "overlap", "same_ground", "repeated_box", "class_conflict", "blank", "noise"
]
Action: TypeAlias = Literal["dropped", "moved", "reported", "overruled"]


@dataclass(frozen=True, slots=True)
class Finding:
    id: str
    """Such as `copy:000123`: what a user types to overrule it."""
    kind: Kind
    action: Action
    """What became of the image or, for a repeated box, of the box."""
    image_id: int
    other_id: int | None
    """The image that it copies or overlaps."""
    reason: str
    """One sentence, which names images by their stems."""
    picture: str | None
    """A side-by-side JPEG, relative to the workspace; None if it has not been drawn."""


def read_findings(workspace: Workspace) -> list[Finding]:
    rows = workspace.database.execute(
        "SELECT id, kind, action, image_id, other_id, reason, picture FROM findings ORDER BY rowid"
    )
    return [Finding(*row) for row in rows]


def store_fingerprints(workspace: Workspace, rows: Iterable[tuple[int, bytes]]) -> None:
    """Records (image id, fingerprint) for new or changed images, which the next cleaning searches for."""
    with workspace.transaction() as database:
        for row in rows:
            database.execute("INSERT OR REPLACE INTO fingerprints VALUES (?, ?)", row)
            database.execute("DELETE FROM searched WHERE image_id = ?", row[:1])


def pin_splits(workspace: Workspace) -> None:
    """Records that the images now kept are released, so that cleaning never moves them to another split."""
    with workspace.transaction() as database:
        database.execute(
            "INSERT OR IGNORE INTO released SELECT id FROM images WHERE present AND dropped IS NULL"
        )
