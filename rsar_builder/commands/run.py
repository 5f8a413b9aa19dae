from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from rsar_builder.commands import clean, ingest, label, options, release, train
from rsar_builder.commands.output import print_result

if TYPE_CHECKING:
    from rsar_builder.pipeline import StageResult


@click.command()
@click.argument("source", required=False, type=options.existing_path)
@options.images_option
@options.name_option
@options.new_workspace_option
@options.engine_option
@options.device_option
@options.model_option
@options.json_option
def run(source: Path | None, root: Path, as_json: bool, **choices: Any) -> None:
    """Ingest, clean, train, label and release.

    SOURCE is a dataset's folder or label file. With none, the sources are those of rsar.toml.
    """
    from rsar_builder import pipeline
    from rsar_builder.workspace import Workspace

    with Workspace.create(root) if source else Workspace(root) as workspace:
        if as_json:
            print_result(pipeline.run(workspace, source, **choices), print, as_json)
        else:
            pipeline.run(
                workspace, source, after_stage=lambda result: print_result(result, show, False), **choices
            )


def show(result: StageResult) -> None:
    """Prints one stage's result as its own command does."""
    from rsar_builder.clean import Cleaned
    from rsar_builder.ingest import Ingested
    from rsar_builder.labelling.stage import Labelled, Trained
    from rsar_builder.release import Released

    shows: dict[type, Any] = {
        Ingested: ingest.show,
        Cleaned: clean.show,
        Trained: train.show,
        Labelled: label.show,
        Released: release.show,
    }
    shows[type(result)](result)
    click.echo()
