"""`rsar release`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from rsar_builder.commands import clean, ingest
from rsar_builder.commands.options import json_option, workspace_option
from rsar_builder.commands.output import images_and_boxes, print_result, print_table
from rsar_builder.config.release import FORMATS

if TYPE_CHECKING:
    from rsar_builder.release import Released

_OTHER_NAMES = {"rsar": "dota", "ultralytics": "yolo"}


@click.command()
@click.argument("version", required=False)
@click.option(
    "--format",
    "formats",
    multiple=True,
    metavar="NAME",
    help=f"{', '.join(FORMATS)}. Repeat it, or use commas.  [default: as in rsar.toml, else dota]",
)
@click.option("--reviewed-only", is_flag=True, help="Leave out every image that has an unreviewed box.")
@click.option("--archive", is_flag=True, help="Also pack the release as releases/VERSION.zip.")
@workspace_option
@json_option
def release(
    version: str | None,
    formats: tuple[str, ...],
    reviewed_only: bool,
    archive: bool,
    root: Path,
    as_json: bool,
) -> None:
    """Write the dataset to releases/VERSION, after taking in edits to the sources and cleaning.

    With no VERSION the next one is chosen from what changed, and no change makes no release.
    """
    from rsar_builder.releasing import clean_and_release
    from rsar_builder.workspace import Workspace

    names = ",".join(formats).lower().replace(",", " ").split()
    with Workspace(root) as workspace:
        chosen = [_OTHER_NAMES.get(name, name) for name in names]
        result = clean_and_release(workspace, version, chosen, reviewed_only, archive)
    if result.ingest and not as_json:
        ingest.show(result.ingest)
        click.echo()
    if result.clean and not as_json:
        clean.show(result.clean)
        click.echo()
    print_result(result.release, show, as_json)


def show(result: "Released") -> None:
    click.echo(
        f"Released {result.version} in {result.path}"
        if result.created
        else f"Nothing has changed since release {result.version} in {result.path}"
    )
    print_table(
        ["split", "images", "boxes", "unreviewed pseudo-labels", "difficult"],
        (
            [name, each.images, each.boxes, each.unreviewed, each.difficult]
            for name, each in result.splits.items()
        ),
    )
    if result.excluded_images or result.excluded_boxes:
        click.echo(
            f"Left out: {images_and_boxes(result.excluded_images, result.excluded_boxes)}. "
            "manifest.json gives the reason for each."
        )
    if result.archive:
        click.echo(f"Archive: {result.archive}")
