"""Review tasks as the workspace remembers them, and the projects that hold them."""

import uuid
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Literal, TypeAlias

from pydantic import TypeAdapter

from rsar_builder.geometry.window import Window
from rsar_builder.workspace.folder import Workspace

Box: TypeAlias = tuple[float, float, float, float, float]
Kind: TypeAlias = Literal["single", "sheet", "dispute", "candidate", "audit", "image"]
Purpose: TypeAlias = Literal["queue", "audit", "missed"]
State: TypeAlias = Literal["sending", "lost", "waiting", "skipped", "answered", "deleted"]
"""`sending`: its import has not been confirmed. `lost`: that import was not found on the server."""


@dataclass(frozen=True, slots=True)
class Cell:
    """A window on one image, placed with its top-left corner at (`left`, `top`) in a task's picture."""

    image_id: int
    sha256: str
    window: Window
    left: int = 0
    top: int = 0


@dataclass(frozen=True, slots=True)
class Subject:
    """An object that a task asks about, with the label that it offers. Boxes are in the image's pixels."""

    cell: int
    object_id: int | None
    """None for a detection that is no object yet."""
    revision: int
    class_name: str
    box: Box
    ambiguous: bool = False
    by_model: bool = True
    reclassed: bool = False
    """Whether the class is one that a person gave it."""


@dataclass(frozen=True, slots=True)
class Task:
    kind: Kind
    cells: tuple[Cell, ...]
    subjects: tuple[Subject, ...]
    """Only ever added to: someone may have the task open with an earlier box for an object."""
    prompt: str
    rivals: tuple[Box, ...] = ()
    """The other boxes in a dispute."""
    overrules: int = 0
    """An answer settles its object's decisions up to this id."""
    key: str = field(default_factory=lambda: uuid.uuid4().hex)

    @property
    def size(self) -> tuple[int, int]:
        """The width and height of its picture."""
        return (
            max(cell.left + cell.window.columns for cell in self.cells),
            max(cell.top + cell.window.rows for cell in self.cells),
        )

    @property
    def offered(self) -> dict[int, Subject]:
        """Each object's latest subject, by its place in `subjects`."""
        latest = {subject.object_id: place for place, subject in enumerate(self.subjects)}
        return {place: self.subjects[place] for place in latest.values()}


@dataclass(frozen=True, slots=True)
class StoredTask:
    task: Task
    state: State
    remote_id: int | None
    score: float | None
    digest: str | None


@dataclass(frozen=True, slots=True)
class Project:
    id: int
    purpose: Purpose
    remote_id: int
    created_at: str
    pulled_to: str | None


_LAYOUT = TypeAdapter(Task)
_STORED = "SELECT layout, state, remote_id, score, digest FROM review_tasks"


def read_projects(workspace: Workspace) -> list[Project]:
    """Every project ever used, on any server."""
    rows = workspace.database.execute(
        "SELECT id, purpose, remote_id, created_at, pulled_to FROM review_projects ORDER BY id"
    )
    return [Project(*row) for row in rows]


def store_project(workspace: Workspace, purpose: Purpose, remote_id: int, created_at: str) -> Project:
    with workspace.transaction() as database:
        (key,) = database.execute(
            "INSERT INTO review_projects (purpose, remote_id, created_at) VALUES (?, ?, ?) RETURNING id",
            (purpose, remote_id, created_at),
        ).fetchone()
    return Project(key, purpose, remote_id, created_at, None)


def store_current(workspace: Workspace, projects: Iterable[Project]) -> None:
    """Only the tasks of these projects are waiting: those on a server no longer used are not."""
    with workspace.transaction() as database:
        database.execute("UPDATE review_projects SET current = 0")
        database.executemany(
            "UPDATE review_projects SET current = 1 WHERE id = ?", [(project.id,) for project in projects]
        )


def store_pulled_to(workspace: Workspace, project: Project, moment: str) -> None:
    with workspace.transaction() as database:
        database.execute("UPDATE review_projects SET pulled_to = ? WHERE id = ?", (moment, project.id))


def store_tasks(workspace: Workspace, project: Project, tasks: Iterable[tuple[Task, float]]) -> None:
    """Records tasks, each with its score, that are about to be sent."""
    with workspace.transaction() as database:
        database.executemany(
            "INSERT INTO review_tasks (key, project_id, kind, score, objects, layout)"
            " VALUES (?, ?, ?, ?, ?, ?)",
            [
                (task.key, project.id, task.kind, score, len(task.offered), _LAYOUT.dump_json(task).decode())
                for task, score in tasks
            ],
        )


def store_arrivals(workspace: Workspace, arrivals: Iterable[tuple[int, str]]) -> None:
    """Records the (id on the server, key) of tasks that reached it."""
    with workspace.transaction() as database:
        database.executemany(
            "UPDATE review_tasks SET state = 'waiting', remote_id = ? WHERE key = ?", arrivals
        )


def store_layout(workspace: Workspace, task: Task, score: float | None) -> None:
    with workspace.transaction() as database:
        database.execute(
            "UPDATE review_tasks SET layout = ?, score = ? WHERE key = ?",
            (_LAYOUT.dump_json(task).decode(), score, task.key),
        )


def store_reading(workspace: Workspace, task: Task, state: State, digest: str | None, seconds: float) -> None:
    with workspace.transaction() as database:
        database.execute(
            "UPDATE review_tasks SET state = ?, digest = ?, seconds = ? WHERE key = ?",
            (state, digest, seconds, task.key),
        )


def store_missing(workspace: Workspace, project: Project, present: set[int]) -> int:
    """Marks the tasks that the server does not have. Returns how many of them were deleted unanswered."""
    with workspace.transaction() as database:
        database.execute(
            "UPDATE review_tasks SET state = 'lost' WHERE project_id = ? AND state = 'sending'", (project.id,)
        )
        rows = database.execute(
            "SELECT key, remote_id, state FROM review_tasks WHERE project_id = ? AND remote_id IS NOT NULL",
            (project.id,),
        )
        missing = [(key, state) for key, remote_id, state in rows if remote_id not in present]
        database.executemany(
            "UPDATE review_tasks SET remote_id = NULL, state = iif(state = 'answered', state, 'deleted')"
            " WHERE key = ?",
            [(key,) for key, _ in missing],
        )
    return sum(state != "answered" for _, state in missing)


def count_tasks(workspace: Workspace, project: Project) -> tuple[int, int]:
    """How many of the project's tasks are known to be on the server, and how many may be."""
    known, unsure = workspace.database.execute(
        "SELECT count(remote_id), total(state = 'sending') FROM review_tasks WHERE project_id = ?",
        (project.id,),
    ).fetchone()
    return known, int(unsure)


def read_task(workspace: Workspace, project: Project, key: str) -> StoredTask | None:
    row = workspace.database.execute(
        f"{_STORED} WHERE key = ? AND project_id = ?", (key, project.id)
    ).fetchone()
    return StoredTask(_LAYOUT.validate_json(row[0]), *row[1:]) if row else None


def read_tasks(
    workspace: Workspace, kinds: Iterable[Kind], *, with_answered: bool = False
) -> Iterator[StoredTask]:
    """The tasks that are waiting or skipped on the server last used."""
    for kind in kinds:
        rows = workspace.database.execute(
            f"{_STORED} WHERE kind = ? AND (? AND state = 'answered' OR state IN ('waiting', 'skipped')"
            " AND project_id IN (SELECT id FROM review_projects WHERE current)) ORDER BY rowid",
            (kind, with_answered),
        )
        for layout, *rest in rows:
            yield StoredTask(_LAYOUT.validate_json(layout), *rest)
