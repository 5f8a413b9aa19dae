"""`rsar release`: cleaning if that is out of date, then the release. Unlike `pipeline`, it needs no torch."""

from collections.abc import Iterable
from dataclasses import dataclass

from rsar_builder.clean import Cleaned, clean
from rsar_builder.release import Released, release
from rsar_builder.workspace import Workspace
from rsar_builder.workspace.cleaning import is_cleaned


@dataclass(frozen=True)
class CleanedRelease:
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
        cleaned = None if is_cleaned(workspace) else clean(workspace)
        return CleanedRelease(cleaned, release(workspace, version, formats, reviewed_only, archive))
