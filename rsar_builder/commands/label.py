from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import click

from rsar_builder.commands.options import (
    device_option,
    engine_option,
    json_option,
    model_option,
    workspace_option,
)
from rsar_builder.commands.output import print_result
from rsar_builder.commands.train import show_styles

if TYPE_CHECKING:
    from rsar_builder.labelling.stage import Labelled


@click.command()
@workspace_option
@engine_option
@device_option
@model_option
@json_option
def label(root: Path, engine: str | None, device: str, model: Path | None, as_json: bool) -> None:
    """Propose a rotated box, with its expected IoU, for every horizontal box."""
    from rsar_builder.labelling import stage
    from rsar_builder.workspace import Workspace

    with Workspace(root) as workspace:
        print_result(stage.label(workspace, engine, device, model), show, as_json)


def show(result: Labelled) -> None:
    if not result.labelled and not result.candidates:
        click.echo("Label: nothing to do. Every box has its rotated box.")
        return
    click.echo(f"Label: proposed {result.labelled:,} rotated boxes.")
    show_styles(result.styles)
    if result.expected_iou is not None:
        click.echo(
            f"Mean expected IoU of the {result.unreviewed:,} unreviewed boxes: {result.expected_iou:.2f}"
        )
    if result.candidates:
        click.echo(f"{result.candidates:,} possibly missed objects wait for review.")
