"""How far review has come, and how fast it goes. Numbers only."""

from dataclasses import dataclass

from rsar_builder.workspace.folder import Workspace
from rsar_builder.workspace.review_decisions import read_disputed


@dataclass(frozen=True)
class Progress:
    waiting: int
    """Tasks on the server that nobody had answered at the last pull."""
    skipped: int
    """Tasks."""
    disputed: int
    """Objects."""
    answered_tasks: int
    answered_objects: int
    annotators: int
    seconds: float
    """Annotators' time, as Label Studio measured it."""


def read_progress(workspace: Workspace) -> Progress:
    database = workspace.database
    *tasks, seconds = database.execute(
        "SELECT total(current AND state = 'waiting'), total(current AND state = 'skipped'),"
        " total(state = 'answered'), total(seconds)"
        " FROM review_tasks JOIN review_projects ON review_projects.id = project_id"
    ).fetchone()
    objects, annotators = database.execute(
        "SELECT count(DISTINCT object_id), count(DISTINCT annotator)"
        " FROM review_answers JOIN decisions ON decisions.id = decision_id WHERE NOT withdrawn"
    ).fetchone()
    waiting, skipped, answered = map(int, tasks)
    return Progress(waiting, skipped, len(read_disputed(workspace)), answered, objects, annotators, seconds)


def read_pace(workspace: Workspace) -> dict[str, float]:
    """Seconds per object, for each kind of task that has been answered."""
    rows = workspace.database.execute(
        "SELECT kind, total(seconds) / total(objects) FROM review_tasks"
        " WHERE state = 'answered' AND seconds > 0 AND objects > 0 GROUP BY kind"
    )
    return dict(rows.fetchall())
