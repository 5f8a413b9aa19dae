"""`rsar verify`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from rsar_builder.commands.options import json_option, workspace_option
from rsar_builder.commands.output import images_and_boxes, print_result

if TYPE_CHECKING:
    from rsar_builder.release.verification import Verification

_SHOWN = 50


@click.command()
@click.argument("release", type=click.Path(path_type=Path), required=False)
@click.option("--quick", is_flag=True, help="Decode no image, and so compare no pixels between splits.")
@workspace_option
@json_option
def verify(release: Path | None, quick: bool, root: Path, as_json: bool) -> None:
    """Check a release's checksums, geometry, counts and splits.

    RELEASE is a release's folder, a version in the workspace, or any set in DOTA's layout, such as a
    downloaded RSAR. With none, it is the workspace's highest version. A fault gives exit status 1.
    """
    from rsar_builder.release.verification import verify as check
    from rsar_builder.workspace.versions import find_release, released_versions

    if release is None and not (versions := released_versions(root / "releases")):
        raise click.UsageError(f"{root.resolve()} has no releases. Pass RELEASE, or a workspace with -w DIR.")
    result = check(find_release(release, root) if release else root / "releases" / versions[-1], quick)
    print_result(result, show, as_json)
    if not result.ok:
        raise SystemExit(1)


def show(result: "Verification") -> None:
    for noun, problems in (("warning", result.warnings), ("fault", result.faults)):
        for each in problems[:_SHOWN]:
            click.echo(f"{noun}: {each.file}: {each.message}")
        if len(problems) > _SHOWN:
            click.echo(f"… and {len(problems) - _SHOWN:,} more. --json lists them all.")
    totals = f"faults: {len(result.faults):,}, warnings: {len(result.warnings):,}"
    if not result.ok:
        click.echo(f"{result.path} failed ({totals}).")
        return
    click.echo(f"{result.path} passed, with {images_and_boxes(result.images, result.boxes)} ({totals}).")
    if result.version is None:
        click.echo("It has no RSAR Builder manifest, so there were no checksums or counts to check.")
