"""`rsar review pull`: reading what annotators have done since last time."""

import hashlib
from collections import Counter
from dataclasses import dataclass

from rsar_builder.progress import log, track
from rsar_builder.review.answers import record
from rsar_builder.review.batches import batches_ahead
from rsar_builder.review.disputes import Dispute, read_disputes
from rsar_builder.review.projects import Projects
from rsar_builder.review.studio import RemoteTask, Studio, connect
from rsar_builder.workspace import Workspace, review_tasks
from rsar_builder.workspace.review_tasks import Project, State

_TASKS_A_COMMIT = 100


@dataclass(frozen=True)
class Pulled:
    """What this pull found that earlier ones had not, but for `disputes`, which are all that are open."""

    disputes: list[Dispute]
    tasks: int = 0
    """Those whose answers are new or changed."""
    accepted: int = 0
    adjusted: int = 0
    added: int = 0
    deleted: int = 0
    withdrawn: int = 0
    """Decisions whose annotation was deleted, or no longer holds them."""
    unusable: int = 0
    """Boxes that are in the wrong cell or off the image, repeat another, or lack a class or a size."""
    empty: int = 0
    """Annotations that opened without boxes and were submitted so, which decides nothing."""
    skipped_tasks: int = 0
    deleted_tasks: int = 0


def pull(workspace: Workspace, url: str | None = None) -> Pulled:
    """Records new and changed answers as decisions. `url` is a team's server."""
    with workspace.writing(), connect(workspace, url) as studio:
        projects = Projects(workspace, studio)
        if not projects.found:
            log(f"{studio.url} has nothing from this workspace. Push first, or pass the right --url.")
        return pull_projects(workspace, studio, projects)


def pull_projects(workspace: Workspace, studio: Studio, projects: Projects) -> Pulled:
    counts: Counter[str] = Counter()
    for project in projects.found.values():
        # Noted first, so that whatever changes during this pull is read by the next.
        total, moment = studio.survey(project.remote_id)
        changed = track(studio.changed(project.remote_id, project.pulled_to), "Pulling")
        for batch in batches_ahead(changed, _TASKS_A_COMMIT):
            with workspace.transaction():
                for remote in batch:
                    counts += _read(workspace, studio, project, remote, projects.classes)
        if review_tasks.count_tasks(workspace, project) != (total, 0):
            present = studio.task_ids(project.remote_id)
            counts["deleted_tasks"] += review_tasks.store_missing(workspace, project, present)
        if moment:
            review_tasks.store_pulled_to(workspace, project, moment)
    return Pulled(read_disputes(workspace), **counts)


def _read(
    workspace: Workspace, studio: Studio, project: Project, remote: RemoteTask, classes: dict[str, str]
) -> Counter[str]:
    pushed = review_tasks.read_task(workspace, project, remote.key)
    if pushed is None or pushed.remote_id not in (None, remote.id):
        return Counter()
    state: State = "answered" if remote.annotations else "skipped" if remote.skipped else "waiting"
    if pushed.remote_id is None:
        if pushed.state == "lost" and state == "waiting":
            # Its import ended on the server after it had been given up, and its objects were sent again.
            studio.delete_task(remote.id)
            return Counter()
        review_tasks.store_arrivals(workspace, [(remote.id, remote.key)])
    digest = None if state == "waiting" else hashlib.sha256(repr(remote).encode()).hexdigest()
    if digest == pushed.digest:
        return Counter()
    counts = record(workspace, pushed.task, remote.annotations, classes)
    if counts["unusable"]:
        log(f"Task {remote.id} has a box that cannot be used. Correct it in Label Studio and pull again.")
    if counts["empty"]:
        log(f"Task {remote.id} has an annotation in which nothing was drawn or deleted. It is not used.")
    review_tasks.store_reading(workspace, pushed.task, state, digest, remote.seconds)
    return counts + Counter(tasks=int(state == "answered"), skipped_tasks=int(state == "skipped"))
