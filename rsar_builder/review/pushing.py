"""`rsar review push`: sending the tasks that the server lacks, and renewing those that wait there."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain

from rsar_builder.errors import ConfigError, WorkspaceError
from rsar_builder.images.parallel import map_ahead
from rsar_builder.progress import track
from rsar_builder.review import pictures
from rsar_builder.review.backlog import Backlog, Scored, Selection
from rsar_builder.review.batches import batches_ahead
from rsar_builder.review.projects import Projects
from rsar_builder.review.pulling import Pulled, pull_projects
from rsar_builder.review.queue import plan_queue, renew
from rsar_builder.review.regions import Json
from rsar_builder.review.sampling import plan_audit
from rsar_builder.review.searching import plan_search
from rsar_builder.review.studio import Studio, connect, to_import
from rsar_builder.workspace import Workspace, review_tasks
from rsar_builder.workspace.inventory import UNLABELLED, Image, Labels
from rsar_builder.workspace.review_tasks import Project, Purpose

_TASKS_A_DRAWING = 8  # more opens a shared image less often, and holds more pictures in memory
_TASKS_AN_IMPORT = 100  # about 10 MB; an import also costs the server a pass over the whole project
_WHOLE_IMAGES = 200
_SAME_SCORE = 1e-3


@dataclass(frozen=True)
class Pushed:
    url: str | None
    """The project's page; None if there has been nothing to send."""
    tasks: dict[str, int]
    """How many of each kind were sent."""
    objects: int
    renewed: int
    """Waiting tasks that got the model's latest boxes and their new place in the queue."""
    left: int
    """Unreviewed objects beyond the budget."""
    pulled: Pulled
    """A push first reads what has been answered."""


def push(
    workspace: Workspace,
    url: str | None = None,
    *,
    budget: int | None = None,
    classes: Sequence[str] = (),
    sources: Sequence[str] = (),
    splits: Sequence[str] = (),
    audit: int | None = None,
    whole_images: bool = False,
) -> Pushed:
    """Keeps the `budget` most urgent objects of the given classes, sources and splits waiting on the server.

    With `whole_images` it keeps images waiting instead, and with `audit` a blind random sample of that size.
    """
    if audit is not None and (budget or classes or sources or splits or whole_images):
        raise ConfigError("An audit samples all unreviewed labels at random. Pass --audit by itself.")
    with workspace.writing(), connect(workspace, url) as studio:
        projects = Projects(workspace, studio)
        pulled = pull_projects(workspace, studio, projects)
        backlog = Backlog(workspace, Selection(classes, sources, splits))
        if not backlog.images or (backlog.labels.origin == UNLABELLED).any():
            raise WorkspaceError(
                f"{workspace.root} has no rotated boxes yet for some objects. Run `rsar run`."
            )
        purpose: Purpose
        if audit is not None:
            purpose, tasks, left = "audit", plan_audit(backlog, audit), 0
        elif whole_images:
            purpose, tasks, left = "missed", plan_search(backlog, budget or _WHOLE_IMAGES), 0
        else:
            purpose, (tasks, left) = "queue", plan_queue(backlog, budget or workspace.config.review.budget)
        project = projects.ready(purpose) if tasks or purpose in projects.found else None
        renewed = _renew(backlog, studio, project) if project and purpose == "queue" else 0
        if project:
            _send(backlog, studio, project, tasks)
    page = f"{studio.url}/projects/{project.remote_id}/data" if project else None
    kinds = Counter(str(task.kind) for task, _ in tasks)
    return Pushed(page, dict(kinds), sum(len(task.subjects) for task, _ in tasks), renewed, left, pulled)


def _send(backlog: Backlog, studio: Studio, project: Project, tasks: Sequence[Scored]) -> None:
    """Each task is stored before it is sent, so that a later pull knows it whatever happens in between."""
    images, labels = backlog.images, backlog.labels  # read here, since no other thread may use the database
    groups = (tasks[start : start + _TASKS_A_DRAWING] for start in range(0, len(tasks), _TASKS_A_DRAWING))
    drawn = chain.from_iterable(
        map_ahead(lambda group: list(_entries(group, images, labels)), groups, batch=1)
    )
    entries = track(zip(tasks, drawn, strict=True), "Pushing", len(tasks))
    for pairs in batches_ahead(entries, _TASKS_AN_IMPORT):
        batch, ready = zip(*pairs, strict=True)
        review_tasks.store_tasks(backlog.workspace, project, batch)
        ids = studio.send(project.remote_id, ready)
        review_tasks.store_arrivals(backlog.workspace, zip(ids, (task.key for task, _ in batch), strict=True))


def _entries(group: Sequence[Scored], images: Mapping[int, Image], labels: Labels) -> Iterator[Json]:
    drawn = pictures.draw([task for task, _ in group], images, labels)
    for (task, score), picture in zip(group, drawn, strict=True):
        image, *others = {images[cell.image_id] for cell in task.cells}
        origin = f"{len(others) + 1} images" if others else f"{image.source}: {image.name}"
        yield to_import(task, score, picture, origin)


def _renew(backlog: Backlog, studio: Studio, project: Project) -> int:
    outdated = []
    for pushed in review_tasks.read_tasks(backlog.workspace, ["single", "sheet"]):
        task, score = renew(backlog, pushed.task)
        if task != pushed.task or pushed.score is None or abs(score - pushed.score) > _SAME_SCORE:
            outdated.append((pushed.remote_id, task, score))
    untouched = studio.untouched(project.remote_id) if outdated else {}
    changes = [(untouched[key], task, score) for key, task, score in outdated if key in untouched]
    for prediction, task, score in track(changes, "Reordering"):
        review_tasks.store_layout(backlog.workspace, task, None)
        studio.update_prediction(prediction, task, score)
        review_tasks.store_layout(backlog.workspace, task, score)
    return len(changes)
