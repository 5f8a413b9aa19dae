"""`rsar clean`."""

from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING

import click

from rsar_builder.commands.options import json_option, workspace_option
from rsar_builder.commands.output import counted, images_and_boxes, print_json, print_table

if TYPE_CHECKING:
    from rsar_builder.clean import Cleaned


@click.command()
@workspace_option
@click.option("--list", "listed", is_flag=True, help="Print each finding's id, reason and picture.")
@click.option("--overrule", multiple=True, metavar="ID", help="Undo this finding, now and from now on.")
@click.option("--uphold", multiple=True, metavar="ID", help="Act again on a finding that was overruled.")
@click.option("--all-pictures", is_flag=True, help="Draw every finding, however many there are.")
@json_option
def clean(
    root: Path,
    listed: bool,
    overrule: tuple[str, ...],
    uphold: tuple[str, ...],
    all_pictures: bool,
    as_json: bool,
) -> None:
    """Find copies, leaks between splits and broken labels."""
    from rsar_builder import clean as stage
    from rsar_builder.workspace import Workspace

    with Workspace(root) as workspace:
        if overrule or uphold:
            stage.overrule(workspace, overrule, uphold=uphold)
        result = stage.clean(workspace, all_pictures=all_pictures)
    if as_json:
        print_json(result)
        return
    for finding in result.findings if listed else ():
        click.echo(f"{finding.id}  {finding.action}\n  {finding.reason}")
        if finding.picture:
            click.echo(f"  {root / finding.picture}")
    show(result)


def show(result: "Cleaned") -> None:
    if not result.findings:
        click.echo(f"Cleaning found nothing wrong in {counted(result.images, 'image')}.")
        return
    click.echo(
        f"Cleaned {counted(result.images, 'image')}. "
        f"Dropped: {images_and_boxes(result.dropped_images, result.dropped_boxes)}. "
        f"Moved to another split: {counted(result.moved_images, 'image')}. "
        f"Carried over from copies: {counted(result.carried_boxes, 'label')}."
    )
    counts = Counter((finding.kind.replace("_", " "), finding.action) for finding in result.findings)
    print_table(["finding", "action", "count"], [(*key, count) for key, count in counts.items()])
    if counts["overlap", "dropped"]:
        click.echo("To keep the sources' own splits whole, set keep_official_splits = true in [clean].")
    click.echo("`rsar clean --list` gives each reason and picture, and `--overrule ID` undoes one.")
