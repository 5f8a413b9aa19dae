"""A release's manifest, as far as it is known before its images are laid out."""

import hashlib
from collections import Counter
from operator import attrgetter
from typing import Any

import numpy as np
from pydantic_core import to_json, to_jsonable_python

from rsar_builder.config.release import Release
from rsar_builder.config.section import Split
from rsar_builder.formats.contents import Contents
from rsar_builder.formats.manifest import (
    AuditRecord,
    Manifest,
    ModelRecord,
    ReviewCoverage,
    SplitRecord,
    StyleRecord,
)
from rsar_builder.release.privacy import path_remover
from rsar_builder.release.selection import Selection
from rsar_builder.workspace import Workspace
from rsar_builder.workspace.audit import read_estimate
from rsar_builder.workspace.findings import read_findings
from rsar_builder.workspace.inventory import PSEUDO_LABEL, read_classes, read_models, read_styles


def describe(workspace: Workspace, settings: Release, selection: Selection) -> Manifest:
    """Holds no clock and no path or id of this workspace, so the same work gives the same bytes anywhere."""
    config, labels = workspace.config, selection.labels
    remove_paths = path_remover(workspace)

    def public(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: public(each) for key, each in value.items()}
        if isinstance(value, list):
            return [public(each) for each in value]
        return remove_paths(value) if isinstance(value, str) else value

    unreviewed = labels[labels.origin == PSEUDO_LABEL]
    expected = unreviewed.expected_iou[np.isfinite(unreviewed.expected_iou)]
    labelled_by = Counter(unreviewed.model_id.tolist())
    models = [
        ModelRecord(
            engine=model.engine,
            sha256=model.sha256,
            objects=labelled_by[model.id],
            description=public(model.description),
        )
        for model in read_models(workspace)
        if model.id in labelled_by
    ]
    # [review] is left out: it shapes no data, and may name a team's server.
    tables = {"clean": config.clean, "labelling": config.labelling, "release": settings}
    if any(model.engine == "detector" for model in models):
        tables["detector"] = config.detector
    estimate = read_estimate(workspace) if len(unreviewed) else None
    findings = read_findings(workspace)
    released = {image.id: image for image in selection.images}
    pairs = (
        (released[each.image_id], released[each.other_id])
        for each in findings
        if each.kind in ("copy", "overlap") and each.image_id in released and each.other_id in released
    )
    horizontal = labels.arrived_horizontal
    styled = set(zip(labels.source[horizontal], labels.classes[horizontal], strict=True))
    manifest = Manifest(
        **config.dataset.model_dump(exclude={"classes"}),
        formats=settings.formats,
        native_depth=settings.native_depth,
        classes=read_classes(workspace),
        splits={},
        sources=selection.sources,
        review=ReviewCoverage(
            objects=len(labels),
            by_people=len(labels) - len(unreviewed),
            unreviewed=len(unreviewed),
            mean_expected_iou=round(float(expected.mean()), 4) if expected.size else None,
        ),
        audit=AuditRecord.model_validate(estimate, from_attributes=True) if estimate else None,
        models=models,
        styles=[
            StyleRecord(source=each.source, class_name=each.class_name, style=each.style)
            for each in read_styles(workspace)
            if (each.source, each.class_name) in styled
        ],
        settings=public(to_jsonable_python(tables)),
        findings=_counted(np.array([each.kind for each in findings], object)),
        kept_leaks=sorted({(a.stem, b.stem) for a, b in pairs if a.split != b.split}),
        exclusions=selection.exclusions,
    )
    return manifest.model_copy(update={"inputs": _digest(manifest, selection)})


def count_splits(contents: Contents) -> dict[Split, SplitRecord]:
    images, splits = Counter(image.split for image in contents.images), contents.of_boxes("split")
    records = {}
    for split in contents.splits():
        boxes = contents.boxes[splits == split]
        origins = _counted(boxes.origin)
        records[split] = SplitRecord(
            images=images[split],
            boxes=len(boxes),
            unreviewed=origins.get(PSEUDO_LABEL, 0),
            difficult=int(boxes.difficult.sum()),
            origins=origins,
            classes=_counted(boxes.classes),
        )
    return records


def _counted(names: np.ndarray) -> dict[str, int]:
    return dict(sorted(Counter(names.tolist()).items()))


def _digest(manifest: Manifest, selection: Selection) -> str:
    image = attrgetter("source", "name", "stem", "split", "sha256", "file.stretch", "file.georeference")
    labels = selection.labels
    texts = [manifest, list(map(image, selection.images)), labels.classes.tolist(), labels.origin.tolist()]
    digest = hashlib.sha256(to_json(texts))
    places = np.searchsorted([each.id for each in selection.images], labels.image_id)
    flags = labels.difficult, labels.ambiguous
    for column in (places, labels.id, *flags, labels.expected_iou, labels.horizontal, labels.boxes):
        digest.update(column.tobytes())
    return digest.hexdigest()
