"""`rsar release`: ingest and cleaning where due, then the release. Unlike `pipeline`, it needs no torch."""

from collections.abc import Iterable
from dataclasses import dataclass

from rsar_builder.clean import Cleaned, clean
from rsar_builder.ingest import Ingested, ingest
from rsar_builder.release import Released, release
from rsar_builder.workspace import Workspace
from rsar_builder.workspace.cleaning import is_cleaned
from rsar_builder.workspace.sources import unfinished_sources


@dataclass(frozen=True)
class CleanedRelease:
    ingest: Ingested | None
    """None if no source had changed."""
    clean: Cleaned | None
    """None if cleaning was up to date."""
    release: Released


def clean_and_release(
    workspace: Workspace,
    version: str | None = None,
    formats: Iterable[str] | None = None,
    reviewed_only: bool = False,
    archive: bool = False,
) -> CleanedRelease:
    with workspace.writing():
        ingested = _ingest_changes(workspace)
        cleaned = None if is_cleaned(workspace) else clean(workspace)
        return CleanedRelease(ingested, cleaned, release(workspace, version, formats, reviewed_only, archive))


def _ingest_changes(workspace: Workspace) -> Ingested | None:
    """Takes in edits to the sources. One that was added or removed is left for `release` to refuse."""
    if not workspace.config.sources or unfinished_sources(workspace):
        return None
    result = ingest(workspace)
    return result if any(each.changed for each in result.sources) else None
