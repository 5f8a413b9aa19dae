"""`rsar report`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from rsar_builder.commands.options import json_option, workspace_option
from rsar_builder.commands.output import images_and_boxes, print_result

if TYPE_CHECKING:
    from rsar_builder.report import Reported


@click.command()
@click.argument("release", type=click.Path(file_okay=False, path_type=Path), required=False)
@click.option(
    "-o",
    "--output",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Where to write the page.  [default: report.html in the workspace, or beside RELEASE]",
)
@workspace_option
@json_option
def report(release: Path | None, output: Path | None, root: Path, as_json: bool) -> None:
    """Write one HTML page about the workspace or a release.

    RELEASE is a release's folder, or a version of the workspace's.
    """
    from rsar_builder.report import report as write_report
    from rsar_builder.workspace.versions import find_release

    subject = find_release(release, root) if release else root
    print_result(write_report(subject, output), show, as_json)


def show(result: "Reported") -> None:
    click.echo(f"Report on {images_and_boxes(result.images, result.boxes)}: {result.path}")
    if result.missing_pictures:
        click.echo(
            f"Pictures left out, because their images were moved or changed: {result.missing_pictures:,}."
        )
