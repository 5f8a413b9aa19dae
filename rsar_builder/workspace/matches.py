"""Images' fingerprints, and the pairs that were found from them."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from rsar_builder.workspace.folder import Workspace

_SEARCHED_CONTENT = "SELECT sha256 FROM images JOIN searched ON image_id = id WHERE present"


def read_unsearched(workspace: Workspace, fingerprint_format: int) -> dict[int, bool]:
    """The images that have yet to be searched for, each with whether it has a usable fingerprint."""
    rows = workspace.database.execute(
        "SELECT id, (SELECT substr(fingerprint, 1, 1) FROM fingerprints WHERE image_id = id) IS ?"
        " FROM images WHERE present AND id NOT IN (SELECT image_id FROM searched)",
        (bytes([fingerprint_format]),),
    )
    return {key: bool(usable) for key, usable in rows}


def read_fingerprints(workspace: Workspace, image_ids: Iterable[int]) -> Iterator[bytes]:
    query = "SELECT fingerprint FROM fingerprints WHERE image_id = ?"
    return (workspace.database.execute(query, (key,)).fetchone()[0] for key in image_ids)


def read_plain(workspace: Workspace) -> list[int]:
    """The searched images in which nothing stands out."""
    return [key for (key,) in workspace.database.execute("SELECT image_id FROM searched WHERE plain")]


def store_search(
    workspace: Workspace, searched: Iterable[tuple[int, bool]], matches: Iterable[Sequence[object]]
) -> None:
    """Adds (image id, plain) and rows of `matches`, and forgets images that have gone or changed."""
    with workspace.transaction() as database:
        database.execute("DELETE FROM searched WHERE image_id IN (SELECT id FROM images WHERE NOT present)")
        database.execute(
            f"WITH known AS ({_SEARCHED_CONTENT})"
            " DELETE FROM matches WHERE first NOT IN known OR second NOT IN known"
        )
        database.executemany("INSERT INTO searched VALUES (?, ?)", searched)
        database.executemany(f"INSERT INTO matches VALUES ({'?, ' * 12}NULL)", matches)


def read_matches(workspace: Workspace) -> Iterator[tuple[Any, ...]]:
    """Each row's id, followed by its columns."""
    return workspace.database.execute("SELECT rowid, * FROM matches ORDER BY rowid")


def store_verdicts(workspace: Workspace, verdicts: Iterable[tuple[bool, int]]) -> None:
    """Records (confirmed, row id) for matches whose pixels were compared."""
    with workspace.transaction() as database:
        database.executemany("UPDATE matches SET confirmed = ? WHERE rowid = ?", verdicts)
