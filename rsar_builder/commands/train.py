from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import click

from rsar_builder.commands.options import device_option, engine_option, json_option, workspace_option
from rsar_builder.commands.output import print_result, print_table

if TYPE_CHECKING:
    from rsar_builder.labelling.stage import Trained
    from rsar_builder.workspace.inventory import Style

_MEANINGS = {
    "envelope": "envelopes of rotated boxes",
    "tight": "tight around the object",
    "round": "round: kept horizontal",
}


@click.command()
@workspace_option
@engine_option
@device_option
@json_option
def train(root: Path, engine: str | None, device: str, as_json: bool) -> None:
    """Learn headings and sizes from the horizontal boxes and any corrections."""
    from rsar_builder.labelling import stage
    from rsar_builder.workspace import Workspace

    with Workspace(root) as workspace:
        print_result(stage.train(workspace, engine, device), show, as_json)


def show(result: Trained) -> None:
    if result.model is None:
        click.echo("Train: every box arrived rotated, so there is nothing to learn.")
    elif not result.changed:
        click.echo(f"Train: nothing to do. The model at hand is {result.model.name}.")
    else:
        taught = f", {result.corrections:,} of them with a person's rotated box" if result.corrections else ""
        click.echo(f"Train: learnt from {result.boxes:,} boxes{taught}. Saved {result.model}")


def show_styles(styles: list[Style]) -> None:
    rows = [
        (
            each.source,
            each.class_name,
            _MEANINGS[each.style],
            "" if each.style == "round" else f"{each.q:.2f}",
        )
        for each in styles
    ]
    print_table(["source", "class", "its boxes are", "q"], rows)
