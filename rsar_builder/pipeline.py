"""The stages in order: ingest, clean, train, label, release."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias, TypeVar

from rsar_builder.clean import Cleaned, clean
from rsar_builder.errors import ConfigError
from rsar_builder.ingest import Ingested, ingest, ingest_path
from rsar_builder.labelling.stage import Labelled, Trained, label, train
from rsar_builder.labelling.team import join_team
from rsar_builder.release import Released, release
from rsar_builder.workspace import Workspace

StageResult: TypeAlias = Ingested | Cleaned | Trained | Labelled | Released
Result = TypeVar("Result", bound=StageResult)


@dataclass(frozen=True)
class Run:
    ingest: Ingested
    clean: Cleaned
    train: Trained | None
    """None when a model was given."""
    label: Labelled
    release: Released


def run(
    workspace: Workspace,
    source: Path | None = None,
    images: Path | None = None,
    name: str | None = None,
    *,
    engine: str | None = None,
    device: str = "auto",
    model: Path | None = None,
    formats: Sequence[str] | None = None,
    after_stage: Callable[[StageResult], None] = lambda _: None,
) -> Run:
    """Takes the sources of `rsar.toml`, with `source` added to them, to a release.

    Each stage redoes only what its inputs changed. `after_stage` gets each result as it comes.
    """
    if source is None and (images or name):
        raise ConfigError("--images and --name describe a SOURCE. Pass one, or leave them out.")

    def done(result: Result) -> Result:
        after_stage(result)
        return result

    def ingest_all() -> Ingested:
        if source is None:
            return ingest(workspace)
        added = ingest_path(workspace, source, images, name)
        if len(workspace.config.sources) == 1:
            return added
        every = ingest(workspace)
        (first,) = added.sources
        return Ingested([first if each.name == first.name else each for each in every.sources], every.strays)

    with join_team(device) as team, team.writing(workspace):
        return Run(
            done(team.ask_leader(ingest_all)),
            done(team.ask_leader(lambda: clean(workspace))),
            None if model else done(train(workspace, engine, device, sparingly=True)),
            done(label(workspace, engine, device, model)),
            done(team.ask_leader(lambda: release(workspace, formats=formats))),
        )
