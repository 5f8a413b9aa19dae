"""`rsar diff`."""

from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING

import click

from rsar_builder.commands.options import json_option, workspace_option
from rsar_builder.commands.output import print_result, print_table

if TYPE_CHECKING:
    from rsar_builder.release.changes import Changes


@click.command()
@click.argument("old", type=click.Path(path_type=Path))
@click.argument("new", type=click.Path(path_type=Path))
@click.option("--summary", is_flag=True, help="Print the counts only.")
@workspace_option
@json_option
def diff(old: Path, new: Path, summary: bool, root: Path, as_json: bool) -> None:
    """List the images and boxes added, removed, moved and reclassified.

    OLD and NEW are releases' folders, versions in the workspace, or sets in DOTA's layout.
    """
    from rsar_builder.release import diff as compare
    from rsar_builder.workspace.versions import find_release

    changes = compare(find_release(old, root), find_release(new, root))
    print_result(changes, lambda changes: show(changes, summary), as_json)


def show(changes: "Changes", summary: bool) -> None:
    lines = [
        *(
            f"image {each.change}: {each.image} ({' → '.join(filter(None, (each.old_split, each.split)))})"
            for each in changes.images
        ),
        *(
            f"box {each.change}: {each.image}: {each.class_name} at ({each.x}, {each.y})"
            + (each.detail and f": {each.detail}")
            for each in changes.boxes
        ),
    ]
    if not lines:
        click.echo("The images and boxes are the same.")
        return
    if not summary:
        click.echo("\n".join(lines) + "\n")
    images = Counter[str](each.change for each in changes.images)
    boxes = Counter[str](each.change for each in changes.boxes)
    print_table(
        ["change", "images", "boxes"], ([each, images[each], boxes[each]] for each in sorted(images | boxes))
    )
