from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import click

from rsar_builder.commands.options import json_option, workspace_option
from rsar_builder.commands.output import images_and_boxes, print_result, print_table
from rsar_builder.commands.train import show_styles

if TYPE_CHECKING:
    from rsar_builder.status import Status


@click.command()
@workspace_option
@json_option
def status(root: Path, as_json: bool) -> None:
    """Say where the workspace stands and what to run next."""
    from rsar_builder.status import status as read_status
    from rsar_builder.workspace import Workspace

    with Workspace(root) as workspace:
        print_result(read_status(workspace), show, as_json)


def show(result: Status) -> None:
    counts = result.counts
    sources = ", ".join(counts.sources) or "no source"
    click.echo(f"{images_and_boxes(result.images, result.objects)} from {sources}")
    if counts.splits:
        rows = [
            (name, each.images, each.objects, each.unlabelled, each.unreviewed)
            for name, each in counts.splits.items()
        ]
        print_table(["split", "images", "boxes", "not yet rotated", "unreviewed pseudo-labels"], rows)
    if counts.set_aside_images or counts.set_aside_boxes:
        click.echo(
            f"Set aside at ingest: {images_and_boxes(counts.set_aside_images, counts.set_aside_boxes)}"
        )
    if counts.dropped_images or counts.dropped_objects:
        click.echo(f"Dropped since: {images_and_boxes(counts.dropped_images, counts.dropped_objects)}")
    if result.styles:
        click.echo()
        show_styles(result.styles)
    click.echo(f"\nModel: {result.model or 'none'}\nReleases: {', '.join(result.releases) or 'none'}")
    click.echo(f"Next: `{result.next}` ({result.why})" if result.next else f"Nothing to do: {result.why}.")
