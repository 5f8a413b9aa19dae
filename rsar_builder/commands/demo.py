"""`rsar demo`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from rsar_builder.commands import evaluate, run
from rsar_builder.commands.options import device_option, json_option, new_workspace_option
from rsar_builder.commands.output import print_result

if TYPE_CHECKING:
    from rsar_builder.demo import Demo


@click.command()
@click.option(
    "--scenes", type=click.IntRange(2), default=300, show_default=True, help="How many to simulate."
)
@click.option(
    "--picture",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Where to draw the before-and-after picture.  [default: in the workspace]",
)
@new_workspace_option
@device_option
@json_option
def demo(scenes: int, picture: Path | None, root: Path, device: str, as_json: bool) -> None:
    """Run everything on simulated scenes, and end with a page of pictures."""
    from rsar_builder.demo import demo as run_demo
    from rsar_builder.workspace import Workspace

    with Workspace.create(root) as workspace:
        after_stage = (lambda _: None) if as_json else run.show
        result = run_demo(workspace, scenes, device=device, picture=picture, after_stage=after_stage)
    print_result(result, show, as_json)


def show(result: "Demo") -> None:
    scores = result.scores
    click.echo(
        f"Mean IoU with the simulator's truth: {scores.mean_iou:.3f}, "
        f"against {scores.unchanged.mean_iou:.3f} for the boxes left unchanged (in brackets below)."
    )
    evaluate.show_groups("class", scores.by_class)
    evaluate.show_groups("source", scores.by_source)
    click.echo(f"\nOpen {result.report} to see the pictures.")
    click.echo("For your own data, start another workspace: rsar run SOURCE -w DIR")
