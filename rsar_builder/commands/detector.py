"""`rsar detector`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import click

from rsar_builder.commands.ingest import show as show_ingested
from rsar_builder.commands.options import (
    device_option,
    existing_path,
    images_option,
    json_option,
    workspace_option,
)
from rsar_builder.commands.output import print_result, print_table
from rsar_builder.config.detector import METHODS, PAPERS_METHODS
from rsar_builder.config.section import Split

if TYPE_CHECKING:
    from rsar_builder.labelling.detector.comparison import Score


@click.group()
def detector() -> None:
    """Set up the paper's detector, and run the paper's comparison."""


@detector.command()
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path), required=False)
@click.option(
    "--cuda/--cpu", default=None, help="What to build for.  [default: CUDA if its driver is installed]"
)
def install(folder: Path | None, cuda: bool | None) -> None:
    """Build the mmrotate environment, with its own `rsar`.

    It goes in FOLDER, or else in your user data folder. Needs micromamba, mamba or conda.
    """
    from rsar_builder.labelling import mmrotate_environment

    command = mmrotate_environment.install(folder or mmrotate_environment.DEFAULT_FOLDER, cuda)
    click.echo(f"The detector is ready. It has its own command, as in\n  {command} run --engine detector")


@detector.command()
@click.argument("source", type=existing_path, required=False)
@images_option
@workspace_option
@click.option(
    "--method",
    "methods",
    type=click.Choice(list(METHODS)),
    multiple=True,
    default=PAPERS_METHODS,
    help="A method to run; repeat for several.  [default: the paper's five]",
)
@click.option(
    "--split", type=click.Choice(["test", "val"]), default="test", show_default=True, help="Where to score."
)
@device_option
@json_option
def compare(
    source: Path | None,
    images: Path | None,
    root: Path,
    methods: tuple[str, ...],
    split: Split,
    device: str,
    as_json: bool,
) -> None:
    """Compare supervised FCOS with H2RBox-v2 under each angle coder.

    SOURCE has rotated boxes, in any format. Without it, the sources of rsar.toml are used.
    """
    from rsar_builder.ingest import ingest, ingest_path
    from rsar_builder.labelling.detector import comparison
    from rsar_builder.labelling.team import join_team
    from rsar_builder.workspace import Workspace

    if images and not source:
        raise click.UsageError("--images describes a SOURCE. Pass one, or leave it out.")
    with join_team(device) as team, Workspace.create(root) if source else Workspace(root) as workspace:
        ingested = team.ask_leader(
            lambda: ingest_path(workspace, source, images) if source else ingest(workspace)
        )
        if not as_json:
            print_result(ingested, show_ingested, as_json)
        print_result(comparison.compare(workspace, methods, split, device), show, as_json)


def show(scores: list[Score]) -> None:
    rows = [
        (
            METHODS[each.method],
            "rotated" if each.method == "fcos" else "horizontal",
            each.ap50,
            each.ap75,
            each.map,
        )
        for each in scores
    ]
    print_table(["method", "learns from", "AP50", "AP75", "mAP"], rows)
