from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import click

from rsar_builder.commands.options import json_option, workspace_option
from rsar_builder.commands.output import print_result, print_table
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
    click.echo(f"{result.images:,} images and {result.objects:,} boxes from {sources}")
    if counts.splits:
        rows = [
            (name, each.images, each.objects, each.unlabelled, each.unreviewed)
            for name, each in counts.splits.items()
        ]
        print_table(["split", "images", "boxes", "not yet rotated", "unreviewed pseudo-labels"], rows)
    if counts.set_aside_images or counts.set_aside_boxes:
        click.echo(
            f"Set aside at ingest: {counts.set_aside_images:,} images and {counts.set_aside_boxes:,} boxes"
        )
    if counts.dropped_images or counts.dropped_objects:
        click.echo(f"Dropped since: {counts.dropped_images:,} images and {counts.dropped_objects:,} boxes")
    if result.styles:
        click.echo()
        show_styles(result.styles)
    click.echo(f"\nModel: {result.model or 'none'}\nReleases: {', '.join(result.releases) or 'none'}")
    click.echo(f"Next: `{result.next}` ({result.why})" if result.next else f"Nothing to do: {result.why}.")
