"""`rsar ingest`."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, get_args

import click

from rsar_builder.commands.options import (
    existing_path,
    images_option,
    json_option,
    name_option,
    new_workspace_option,
)
from rsar_builder.commands.output import counted, print_result, print_table
from rsar_builder.config.section import SPLITS
from rsar_builder.config.sources import FormatName

if TYPE_CHECKING:
    from rsar_builder.ingest import Ingested
    from rsar_builder.workspace.inventory import SetAside

_MOST_STRAYS = 20


@click.command()
@click.argument("source", type=existing_path, required=False)
@images_option
@name_option
@click.option("--format", type=click.Choice(get_args(FormatName)), help="[default: found from the files]")
@click.option("--split", type=click.Choice(SPLITS), help="Put all of SOURCE in one split.")
@click.option(
    "--polygons",
    type=click.Choice(["horizontal", "rotated"]),
    help="The box that a polygon gives.  [default: horizontal]",
)
@click.option("--set-aside", "every_case", is_flag=True, help="List every image and box that was set aside.")
@new_workspace_option
@json_option
def ingest(source: Path | None, root: Path, every_case: bool, as_json: bool, **settings: str | None) -> None:
    """Read SOURCE, a folder or a label file, in whatever format it has.

    With no SOURCE, read again what has changed in the sources that rsar.toml lists.
    """
    from rsar_builder import ingest as stage
    from rsar_builder.workspace import Workspace
    from rsar_builder.workspace.inventory import read_set_aside

    if not source and (given := [key for key, value in settings.items() if value]):
        raise click.UsageError(f"--{given[0]} needs a SOURCE.")
    with Workspace.create(root) if source else Workspace(root) as workspace:
        result = stage.ingest_path(workspace, source, **settings) if source else stage.ingest(workspace)
        cases = read_set_aside(workspace) if every_case else []
    if every_case:
        print_result(cases, _list_cases, as_json)
    else:
        print_result(result, show, as_json)


def _list_cases(cases: "list[SetAside]") -> None:
    for case in cases:
        click.echo(f"{case.source}\t{case.kind}\t{case.file}\t{case.reason}\t{case.detail}")


def show(result: "Ingested") -> None:
    print_table(
        ["source", "format", "images", "boxes", "rotated", *SPLITS, ""],
        [
            [
                each.name,
                each.format,
                each.images,
                each.boxes,
                each.rotated,
                *each.splits.values(),
                "" if each.changed else "unchanged",
            ]
            for each in result.sources
        ],
    )
    for each in result.sources:
        for group in each.set_aside:
            boxes = f" with {counted(group.boxes, 'box')}" if group.kind == "image" and group.boxes else ""
            click.echo(f"{each.name}: set aside {counted(group.cases, group.kind)}{boxes}: {group.reason}")
            click.echo(f"  {'first ' * (group.cases > 1)}{group.file}: {group.detail}")
        for note in each.notes:
            click.echo(f"{each.name}: {note}")
    if any(group.cases > 1 for each in result.sources for group in each.set_aside):
        click.echo("`rsar ingest --set-aside` lists every case.")
    for stray in result.strays[:_MOST_STRAYS]:
        source, name, target = (
            json.dumps(text, ensure_ascii=False)
            for text in (stray.source, stray.class_name, stray.suggestion or "NAME")
        )
        click.echo(
            f"{stray.source}: class {stray.class_name!r} ({counted(stray.boxes, 'box')}) {stray.why}. "
            f"To rename it, add under [sources.{source}] in rsar.toml: class_map.{name} = {target}"
        )
    if len(result.strays) > _MOST_STRAYS:
        click.echo(f"--json lists all {len(result.strays):,} stray classes.")
