"""`rsar status`: where a workspace stands, and what to run next."""

from dataclasses import dataclass

from rsar_builder.workspace import Workspace
from rsar_builder.workspace.counts import (
    Counts,
    changed_since_release,
    read_counts,
    settings_changed_since_training,
)
from rsar_builder.workspace.inventory import Style, read_models, read_styles
from rsar_builder.workspace.review_progress import read_progress
from rsar_builder.workspace.sources import unfinished_sources
from rsar_builder.workspace.versions import released_versions


@dataclass(frozen=True)
class Status:
    images: int
    objects: int
    """Both of what a release would hold."""
    counts: Counts
    styles: list[Style]
    model: str | None
    releases: list[str]
    next: str | None
    """The command to run, or None when all is reviewed and released."""
    why: str


def status(workspace: Workspace) -> Status:
    counts, models = read_counts(workspace), read_models(workspace)
    releases = released_versions(workspace.releases)
    return Status(
        sum(each.images for each in counts.splits.values()),
        sum(each.objects for each in counts.splits.values()),
        counts,
        read_styles(workspace),
        models[-1].file if models else None,
        releases,
        *_next_step(workspace, counts, bool(models), releases),
    )


def _next_step(
    workspace: Workspace, counts: Counts, trained: bool, releases: list[str]
) -> tuple[str | None, str]:
    for name, state in unfinished_sources(workspace).items():
        return "rsar run", f"the source {name} {state}"
    if not counts.splits:
        return "rsar run SOURCE", "there are no images yet"
    if unlabelled := sum(each.unlabelled for each in counts.splits.values()):
        return "rsar run", f"{unlabelled:,} boxes have no rotated box yet"
    if trained and settings_changed_since_training(workspace):
        return "rsar run", "the labelling settings have changed since the model was trained"
    if trained and counts.outdated:
        return "rsar label", f"{counts.outdated:,} boxes were labelled by an older model"
    if not releases or changed_since_release(workspace, releases[-1]):
        return "rsar run", "to release what changed" if releases else "to make the first release"
    if tasks := read_progress(workspace).waiting:
        return "rsar review pull", f"{tasks:,} tasks are with the annotators"
    if unreviewed := sum(each.unreviewed for each in counts.splits.values()):
        return "rsar review start", f"{unreviewed:,} boxes are unreviewed pseudo-labels"
    return None, "everything is reviewed and released"
