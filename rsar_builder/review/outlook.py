"""`rsar review status`: what has been reviewed, how good the rest is, and how much is left to do."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from rsar_builder.review import server
from rsar_builder.review.backlog import CANDIDATE, Backlog, Selection
from rsar_builder.review.disputes import Dispute, read_disputes
from rsar_builder.workspace import Workspace
from rsar_builder.workspace.audit import Estimate, read_estimate
from rsar_builder.workspace.review_progress import Progress, read_pace, read_progress
from rsar_builder.workspace.review_tasks import read_tasks


@dataclass(frozen=True)
class Need:
    """The review after which the labels still unreviewed are expected to have the target's mean IoU."""

    target: float
    mean_iou: float
    """Of the unreviewed labels now: the audit's figure if there is one, else the model's."""
    objects: int
    seconds: float | None
    """At the pace so far, once there is one."""


@dataclass(frozen=True)
class Outlook:
    url: str | None
    """Of the workspace's own server, while it runs."""
    origins: dict[str, dict[str, int]]
    """For each split, its boxes by origin."""
    progress: Progress
    pace: dict[str, float]
    """Seconds per object, by kind of task."""
    disputes: list[Dispute]
    audit: Estimate | None
    audit_waiting: int
    """The audit's tasks that nobody had answered at the last pull."""
    need: Need | None
    """None when no label is unreviewed."""


def status(workspace: Workspace, target: float | None = None) -> Outlook:
    """As of the last pull: it asks no server."""
    backlog = Backlog(workspace, Selection())
    origins: dict[str, dict[str, int]] = {}
    for (split, origin), count in sorted(
        Counter(zip(backlog.labels.split, backlog.labels.origin, strict=True)).items()
    ):
        origins.setdefault(split, {})[origin] = count
    own, pace, estimate = server.running(workspace), read_pace(workspace), read_estimate(workspace)
    need = _need(backlog, target or workspace.config.review.target, estimate, pace)
    return Outlook(
        own.url if own else None,
        origins,
        read_progress(workspace),
        pace,
        read_disputes(workspace),
        estimate,
        sum(1 for _ in read_tasks(workspace, ["audit"])),
        need,
    )


def _need(backlog: Backlog, target: float, estimate: Estimate | None, pace: dict[str, float]) -> Need | None:
    rows = backlog.in_order(backlog.unreviewed)
    if not len(rows):
        return None
    expected = np.nan_to_num(backlog.labels.expected_iou[rows])
    if estimate:
        expected += estimate.mean_iou.value - expected.mean()
    means_of_the_rest = (np.cumsum(expected[::-1]) / np.arange(1, len(rows) + 1))[::-1]
    objects = int(np.argmax(np.append(means_of_the_rest, np.inf) >= target))
    singles = int((backlog.scores[rows[:objects]] < CANDIDATE).sum())
    seconds = None
    if known := pace.get("single") or pace.get("sheet"):
        seconds = singles * known + (objects - singles) * pace.get("sheet", known)
    return Need(target, float(expected.mean()), objects, seconds)
