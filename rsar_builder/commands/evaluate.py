"""`rsar evaluate`."""

import math
from pathlib import Path
from typing import TYPE_CHECKING

import click

from rsar_builder.commands.options import existing_folder, json_option, workspace_option
from rsar_builder.commands.output import counted, print_result, print_table

if TYPE_CHECKING:
    from rsar_builder.evaluation import Evaluation
    from rsar_builder.metrics import Comparison


@click.command()
@click.argument("labels", type=click.Path(file_okay=False, path_type=Path))
@click.option("--truth", type=existing_folder, required=True, metavar="DIR", help="DOTA files of true boxes.")
@click.option(
    "--only",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    metavar="FILE",
    help="Score only the images that this file lists, one on each line.",
)
@click.option("--source", metavar="NAME", help="Score only this source, by its own file names.")
@click.option("--images", type=existing_folder, metavar="DIR", help="The images of a folder of DOTA files.")
@click.option(
    "--worst",
    type=click.Path(dir_okay=False, path_type=Path),
    default="worst-cases.png",
    show_default=True,
    help="Where to draw the worst cases.",
)
@click.option("--cases", type=click.IntRange(0, 600), default=24, show_default=True, help="How many to draw.")
@workspace_option
@json_option
def evaluate(
    labels: Path,
    truth: Path,
    only: Path | None,
    source: str | None,
    images: Path | None,
    worst: Path,
    cases: int,
    root: Path,
    as_json: bool,
) -> None:
    """Score labels against known rotated boxes.

    LABELS is a release's folder, a version in the workspace, a workspace or a folder of DOTA files.
    Every figure stands beside that of the horizontal box left unchanged.
    """
    from rsar_builder.evaluation import evaluate as score
    from rsar_builder.workspace.versions import find_release

    labels, picture = find_release(labels, root), worst if cases else None
    result = score(labels, truth, only=only, source=source, images=images, picture=picture, cases=cases)
    print_result(result, show, as_json)


def show(result: "Evaluation") -> None:
    click.echo(
        f"{counted(result.boxes, 'true box')} scored, {result.coverage:.1%} of the truth; "
        f"{counted(result.extra_boxes, 'extra label')}."
    )
    print_table(
        ["", "mean IoU", "IoU ≥ 0.5", "IoU ≥ 0.75", "median angle error", "AP50", "AP75", "mAP"],
        (
            [name, q.mean_iou, q.iou_50, q.iou_75, _degrees(q.median_angle_error), ap.ap50, ap.ap75, ap.map]
            for name, q, ap in (
                ("labels", result, result.precision),
                ("unchanged", result.unchanged, result.unchanged_precision),
            )
        ),
    )
    click.echo("\nIn brackets: the box left unchanged.")
    show_groups("source", result.by_source if len(result.by_source) > 1 else [])
    show_groups("class", result.by_class)
    show_groups("size (√area)", result.by_size)
    show_groups("angle to an axis", result.by_angle)
    if len(result.precision_by_class) > 1:
        click.echo()
        print_table(
            ["class", "AP50", "AP75", "mAP"],
            (
                [
                    name,
                    _beside(ours.ap50, other.ap50),
                    _beside(ours.ap75, other.ap75),
                    _beside(ours.map, other.map),
                ]
                for name, ours in result.precision_by_class.items()
                for other in [result.unchanged_precision_by_class[name]]
            ),
        )
    click.echo()
    if result.unchanged_is_envelope:
        click.echo(
            "DOTA files do not record the source's boxes, so the unchanged box is the truth's envelope."
        )
    for note in result.notes:
        click.echo(note)
    if result.picture:
        click.echo(f"The worst cases are drawn in {result.picture}")


def show_groups(title: str, groups: "list[Comparison]") -> None:
    if groups:
        click.echo()
        print_table([title, "boxes", "mean IoU", "IoU ≥ 0.5", "IoU ≥ 0.75", "angle error"], map(_row, groups))


def _row(group: "Comparison") -> list[object]:
    ours, other = group.labels, group.unchanged
    return [
        group.group,
        ours.boxes,
        _beside(ours.mean_iou, other.mean_iou),
        _beside(ours.iou_50, other.iou_50, 2),
        _beside(ours.iou_75, other.iou_75, 2),
        f"{_degrees(ours.median_angle_error)} ({_degrees(other.median_angle_error)})",
    ]


def _beside(ours: float, other: float, decimals: int = 3) -> str:
    return f"{ours:.{decimals}f} ({other:.{decimals}f})"


def _degrees(angle: float) -> str:
    return "none" if math.isnan(angle) else f"{angle:.1f}°"
