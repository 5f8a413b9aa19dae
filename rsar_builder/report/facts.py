"""What the page tells, gathered alike from a workspace and from a release. It holds no absolute path."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from rsar_builder.config.dataset import Dataset
from rsar_builder.config.sources import Source
from rsar_builder.errors import WorkspaceError
from rsar_builder.formats.manifest import (
    AuditRecord,
    Manifest,
    ModelRecord,
    SourceRecord,
    StyleRecord,
    read_manifest,
)
from rsar_builder.snapshot import Snapshot
from rsar_builder.workspace import Workspace
from rsar_builder.workspace.audit import Estimate, read_estimate
from rsar_builder.workspace.findings import Finding, read_findings
from rsar_builder.workspace.funnel import Loss, count_added, count_pseudo_labels, read_losses
from rsar_builder.workspace.inventory import Style, read_classes, read_models, read_styles
from rsar_builder.workspace.review_progress import Progress, read_progress

_EXAMPLES_OF_A_KIND = 3


@dataclass(frozen=True)
class Facts:
    about: Dataset | Manifest
    """For its name, description, licence and citation."""
    version: str | None
    """None for a workspace."""
    snapshot: Snapshot
    classes: list[str]
    sources: Mapping[str, Source | SourceRecord]
    styles: Sequence[Style | StyleRecord]
    losses: list[Loss]
    added_boxes: int
    findings: dict[str, int] | None
    """How many of each kind; None if the workspace has never been cleaned."""
    examples: list[tuple[Finding, bytes]]
    """A few findings with their JPEGs, which only a workspace keeps."""
    models: list[ModelRecord]
    audit: Estimate | AuditRecord | None
    progress: Progress | None


def of_workspace(workspace: Workspace) -> Facts:
    snapshot = Snapshot.of_workspace(workspace)
    if not snapshot.contents.images:
        raise WorkspaceError(f"{workspace.root} has no images to report on. Run `rsar ingest SOURCE` first.")
    findings, labelled_by = read_findings(workspace), count_pseudo_labels(workspace)
    examples = []
    shown: Counter[str] = Counter()
    for finding in findings:
        if shown[finding.kind] < _EXAMPLES_OF_A_KIND and finding.picture:
            path = workspace.root / finding.picture
            if path.is_file():
                examples.append((finding, path.read_bytes()))
                shown[finding.kind] += 1
    return Facts(
        about=workspace.config.dataset,
        version=None,
        snapshot=snapshot,
        classes=read_classes(workspace),
        sources=workspace.config.sources,
        styles=read_styles(workspace),
        losses=read_losses(workspace),
        added_boxes=count_added(workspace),
        findings=Counter(finding.kind for finding in findings) if workspace.stamp("clean") else None,
        examples=examples,
        models=[
            ModelRecord(engine=each.engine, sha256=each.sha256, objects=count, description=each.description)
            for each in read_models(workspace)
            if (count := labelled_by.get(each.id))
        ],
        audit=read_estimate(workspace),
        progress=read_progress(workspace),
    )


def of_release(folder: Path) -> Facts:
    manifest = read_manifest(folder)
    return Facts(
        about=manifest,
        version=manifest.version,
        snapshot=Snapshot.of_release(folder),
        classes=manifest.classes,
        sources={source.name: source for source in manifest.sources},
        styles=manifest.styles,
        losses=[Loss(each.reason, int(each.kind == "image"), each.boxes) for each in manifest.exclusions],
        added_boxes=sum(source.boxes.added for source in manifest.sources),
        findings=manifest.findings,
        examples=[],
        models=manifest.models,
        audit=manifest.audit,
        progress=None,
    )
