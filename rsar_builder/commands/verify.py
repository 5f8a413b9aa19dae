"""`rsar verify`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from rsar_builder.commands.options import existing_path, json_option
from rsar_builder.commands.output import print_result

if TYPE_CHECKING:
    from rsar_builder.release.verification import Verification

_SHOWN = 50


@click.command()
@click.argument("release", type=existing_path)
@click.option("--quick", is_flag=True, help="Decode no image, and so compare no pixels between splits.")
@json_option
def verify(release: Path, quick: bool, as_json: bool) -> None:
    """Check a release's checksums, geometry, counts and splits.

    RELEASE may also be any set in DOTA's layout, such as a downloaded RSAR. A fault gives exit status 1.
    """
    from rsar_builder.release.verification import verify as check

    result = check(release, quick)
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
    click.echo(f"{result.path} passed, with {result.images:,} images and {result.boxes:,} boxes ({totals}).")
    if result.version is None:
        click.echo("It has no RSAR Builder manifest, so there were no checksums or counts to check.")
