"""`rsar review`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from rsar_builder import review as stage
from rsar_builder.commands.options import json_option, workspace_option
from rsar_builder.commands.output import print_result, print_table
from rsar_builder.config.section import SPLITS
from rsar_builder.workspace import Workspace

if TYPE_CHECKING:
    from rsar_builder.review.disputes import Dispute
    from rsar_builder.review.outlook import Need, Outlook
    from rsar_builder.review.pulling import Pulled
    from rsar_builder.review.pushing import Pushed
    from rsar_builder.review.server import Server
    from rsar_builder.workspace.audit import Estimate

_DISPUTES_SHOWN = 20
_KINDS = {
    "dispute": "disputes",
    "single": "likely mistakes",
    "candidate": "possibly missed objects",
    "sheet": "sheets",
    "audit": "audit",
    "image": "whole images",
}

url_option = click.option(
    "--url",
    help="A team's Label Studio, with its token in LABEL_STUDIO_API_KEY.  [default: the workspace's own]",
)


@click.group()
def review() -> None:
    """Have people check and correct the labels in Label Studio."""


@review.command()
@workspace_option
@click.option("--port", type=click.IntRange(1, 65535), help="[default: 8080, or a free one]")
@json_option
def start(root: Path, port: int | None, as_json: bool) -> None:
    """Start the workspace's own Label Studio, installing it the first time."""
    with Workspace(root) as workspace:
        server = stage.start(workspace, port)
    print_result(server, show_server, as_json)


@review.command()
@workspace_option
def stop(root: Path) -> None:
    """Stop the workspace's own Label Studio. It keeps its tasks and answers."""
    with Workspace(root) as workspace:
        ran = stage.stop(workspace)
    kept = "It keeps its answers, but a release has only those that were pulled."
    click.echo(f"Stopped Label Studio. {kept}" if ran else "Label Studio was not running.")


@review.command()
@workspace_option
@url_option
@click.option(
    "--budget",
    type=click.IntRange(1),
    metavar="N",
    help="How many objects, or whole images, to keep waiting.  [default: 2,000 objects or 200 images]",
)
@click.option("--class", "classes", multiple=True, metavar="NAME", help="Only this class. Can be repeated.")
@click.option("--source", "sources", multiple=True, metavar="NAME", help="Only this source. Can be repeated.")
@click.option(
    "--split", "splits", multiple=True, type=click.Choice(SPLITS), help="Only this split. Can be repeated."
)
@click.option("--whole-images", is_flag=True, help="Send whole images, to look for missed objects.")
@click.option(
    "--audit",
    type=click.IntRange(1),
    is_flag=False,
    flag_value=100,
    metavar="[N]",
    help="Send a random sample of N, 100 if left out, to be drawn blind.",
)
@json_option
def push(root: Path, url: str | None, as_json: bool, **choices: Any) -> None:
    """Send the most urgent objects, and reorder those that are waiting."""
    with Workspace(root) as workspace:
        result = stage.push(workspace, url, **choices)
    print_result(result, show_push, as_json)


@review.command()
@workspace_option
@url_option
@json_option
def pull(root: Path, url: str | None, as_json: bool) -> None:
    """Record what annotators have answered."""
    with Workspace(root) as workspace:
        result = stage.pull(workspace, url)
    print_result(result, show_pull, as_json)


@review.command()
@workspace_option
@click.option(
    "--target",
    type=click.FloatRange(0, 1, min_open=True),
    metavar="IOU",
    help="The mean IoU that unreviewed labels should have.  [default: as in rsar.toml, else 0.85]",
)
@json_option
def status(root: Path, target: float | None, as_json: bool) -> None:
    """Show progress, pace, the audit's estimate and how much review a target needs."""
    with Workspace(root) as workspace:
        result = stage.status(workspace, target)
    print_result(result, show_status, as_json)


def show_server(server: "Server") -> None:
    click.echo(f"Label Studio runs at {server.url}")
    # Output that is not for a terminal may be kept in a log.
    if sys.stdout.isatty():
        credentials = server.credentials()
        click.echo(f"Log in as {credentials.username} with the password {credentials.password}")
    else:
        click.echo(f"The login is in {server.credentials_file}")
    click.echo("Next: rsar review push")


def show_push(result: "Pushed") -> None:
    if any(count for name, count in vars(result.pulled).items() if name != "disputes"):
        _show_answers(result.pulled)
    if result.tasks:
        kinds = ", ".join(f"{_KINDS[kind]} {count:,}" for kind, count in result.tasks.items())
        click.echo(f"Sent {result.objects:,} objects in {sum(result.tasks.values()):,} tasks: {kinds}.")
    else:
        click.echo("Nothing new to send.")
    if result.renewed:
        click.echo(f"Gave {result.renewed:,} waiting tasks their latest boxes and order.")
    if result.left:
        click.echo(f"{result.left:,} less urgent objects are beyond the budget. Each push fills it up again.")
    if result.url:
        click.echo(f'Open {result.url} and press "Label All Tasks". Then: rsar review pull')


def show_pull(result: "Pulled") -> None:
    _show_answers(result)
    if result.accepted or result.adjusted or result.added or result.deleted:
        click.echo("Next: rsar label, to learn from these, and rsar review push, to reorder what is left.")


def _show_answers(result: "Pulled") -> None:
    click.echo(
        f"Pulled {result.tasks:,} answered tasks: {result.accepted:,} boxes accepted, "
        f"{result.adjusted:,} adjusted, {result.added:,} added, {result.deleted:,} deleted."
    )
    notes = [
        ("Decisions withdrawn with their annotation", result.withdrawn),
        ("Boxes not used (in another cell, off the image, repeated, or without a class)", result.unusable),
        ("Annotations with nothing drawn or deleted, which decide nothing", result.empty),
        ("Tasks skipped, which decides nothing", result.skipped_tasks),
        ("Tasks deleted unanswered, whose objects the next push sends again", result.deleted_tasks),
    ]
    for words, count in notes:
        if count:
            click.echo(f"{words}: {count:,}")
    _show_disputes(result.disputes)


def show_status(result: "Outlook") -> None:
    progress = result.progress
    origins = sorted({origin for counts in result.origins.values() for origin in counts})
    rows = [
        [split, *(counts.get(origin, 0) for origin in origins)] for split, counts in result.origins.items()
    ]
    print_table(["split", *origins], rows)
    click.echo(
        f"\nTasks at the last pull: {progress.answered_tasks:,} answered, {progress.waiting:,} waiting, "
        f"{progress.skipped:,} skipped."
    )
    if result.pace:
        paces = ", ".join(f"{_KINDS[kind]} {seconds:.1f}" for kind, seconds in result.pace.items())
        click.echo(
            f"Annotators: {progress.annotators}, for {_duration(progress.seconds)} in all. "
            f"Seconds an object: {paces}."
        )
    _show_disputes(result.disputes)
    if result.need:
        _show_quality(result.audit, result.audit_waiting, result.need)
    if result.url:
        click.echo(f"Label Studio runs at {result.url}")


def _show_quality(audit: "Estimate | None", waiting: int, need: "Need") -> None:
    if audit:
        click.echo(
            f"\nThe audit's {audit.sample:,} blind boxes say of {audit.population:,} unreviewed labels:"
        )
        figures = {"mean IoU": audit.mean_iou, "share at 0.5": audit.iou_50, "share at 0.75": audit.iou_75}
        print_table(
            ["", "estimate", "95% from", "to"],
            [[name, each.value, each.low, each.high] for name, each in figures.items()],
        )
        if audit.uncovered:
            click.echo(
                f"{audit.uncovered:,} more came after its draw. To cover them: rsar review push --audit"
            )
    else:
        remedy = (
            f"answer the audit's {waiting:,} waiting tasks and pull"
            if waiting
            else "rsar review push --audit"
        )
        click.echo(
            f"\nThe model expects a mean IoU of {need.mean_iou:.3f} of the unreviewed labels. "
            f"To measure it: {remedy}"
        )
    if need.objects:
        time = f", or {_duration(need.seconds)} at this pace" if need.seconds else ""
        click.echo(f"For the rest to reach {need.target}, review about {need.objects:,} more objects{time}.")
    elif not audit:
        click.echo(f"If the model is right, that meets the target of {need.target}.")
    elif audit.mean_iou.low < need.target:
        click.echo(f"The estimate meets the target of {need.target}, but its interval reaches below it.")
    else:
        click.echo(f"That meets the target of {need.target}.")


def _show_disputes(disputes: "list[Dispute]") -> None:
    if disputes:
        click.echo(f"Objects that annotators disagree on, which a push queues first: {len(disputes):,}")
        rows = [
            [each.source, each.file, "; ".join(f"{who} {what}" for who, what in each.opinions.items())]
            for each in disputes[:_DISPUTES_SHOWN]
        ]
        print_table(["source", "image", "opinions"], rows)


def _duration(seconds: float) -> str:
    return f"{seconds / 3600:.1f} hours" if seconds > 7200 else f"{max(seconds / 60, 1):.0f} min"
