"""What becomes of the sources' images and boxes on the way to a release, counted for the report."""

from dataclasses import dataclass

from rsar_builder.workspace.class_names import counted_labels
from rsar_builder.workspace.folder import Workspace
from rsar_builder.workspace.inventory import PSEUDO_LABEL


@dataclass(frozen=True, slots=True)
class Loss:
    reason: str
    images: int
    boxes: int


def read_losses(workspace: Workspace) -> list[Loss]:
    """What ingest set aside, cleaning dropped and review deleted. A reason may come more than once."""
    rows = workspace.database.execute(
        "SELECT reason, sum(kind = 'image'), sum(boxes) FROM set_aside GROUP BY 1"
        " UNION ALL SELECT dropped, count(*), 0 FROM images WHERE present AND dropped NOT NULL GROUP BY 1"
        f" UNION ALL SELECT excluded, 0, count(*) FROM {counted_labels(workspace)}"
        " WHERE excluded NOT NULL GROUP BY 1"
    )
    return [Loss(*row) for row in rows]


def count_added(workspace: Workspace) -> int:
    """Boxes that cleaning carried over from a dropped copy, or that an annotator drew."""
    return int(
        workspace.database.execute("SELECT count(*) FROM labels WHERE added_by != 'ingest'").fetchone()[0]
    )


def count_pseudo_labels(workspace: Workspace) -> dict[int, int]:
    """How many unreviewed labels of each model stand, by the model's id."""
    rows = workspace.database.execute(
        f"SELECT model_id, count(*) FROM {counted_labels(workspace)}"
        " WHERE origin = ? AND excluded IS NULL GROUP BY 1",
        (PSEUDO_LABEL,),
    )
    return dict(rows.fetchall())
