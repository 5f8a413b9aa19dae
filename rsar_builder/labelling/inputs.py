"""What a workspace gives the engines: its objects as samples, each with its source's drawing style."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from rsar_builder.errors import WorkspaceError
from rsar_builder.geometry.boxes import Flags, Floats, Integers
from rsar_builder.images.info import ImageFile
from rsar_builder.images.patches import find_patches
from rsar_builder.labelling.engine import Samples
from rsar_builder.workspace import Workspace
from rsar_builder.workspace.inventory import PEOPLES_ORIGINS, Image, Labels, Style, read_images, read_labels


@dataclass(frozen=True)
class Inputs:
    images: list[Image]
    labels: Labels
    patches: Path

    @cached_property
    def files(self) -> list[ImageFile]:
        places = find_patches(self.patches)
        return [replace(each.file, patches=places.get(each.sha256)) for each in self.images]

    @cached_property
    def image_ids(self) -> Integers:
        return np.array([image.id for image in self.images])

    @cached_property
    def image_of(self) -> Integers:
        """Each object's place in `images`."""
        return np.searchsorted(self.image_ids, self.labels.image_id)

    @cached_property
    def groups(self) -> dict[tuple[str, str], Integers]:
        """The rows that are the engines' to label, by source and class. Each group has one drawing style."""
        rows: dict[tuple[str, str], list[int]] = {}
        for row in np.flatnonzero(self.labels.arrived_horizontal).tolist():
            rows.setdefault((self.labels.source[row], self.labels.classes[row]), []).append(row)
        return {key: np.array(rows[key]) for key in sorted(rows)}

    @cached_property
    def corrected(self) -> Flags:
        """People's boxes that may be learnt from: not the audit's, and none with an ambiguous heading."""
        labels = self.labels
        return np.isin(labels.origin, PEOPLES_ORIGINS) & ~labels.audit & ~labels.ambiguous

    @cached_property
    def corrections(self) -> Floats:
        return np.where(self.corrected[:, None], self.labels.boxes, np.nan)

    def samples(self, styles: Iterable[Style] = ()) -> Samples:
        labels = self.labels
        q = np.ones(len(labels))
        headless = labels.ambiguous & ~labels.audit
        for style in styles:
            rows = self.groups[style.source, style.class_name]
            q[rows] = style.q
            headless[rows] |= style.style == "round"
        return Samples(
            self.files, self.image_of, labels.horizontal, labels.classes, q, headless, self.corrections
        )


def read_inputs(workspace: Workspace) -> Inputs:
    images = read_images(workspace)
    if not images:
        raise WorkspaceError(f"{workspace.root} holds no images. Run `rsar ingest SOURCE` first.")
    return Inputs(list(images.values()), read_labels(workspace), workspace.patches)


def digest(*parts: object) -> str:
    """Of arrays and of values whose `repr` is stable."""
    hashed = hashlib.sha256()
    for part in parts:
        numeric = isinstance(part, np.ndarray) and part.dtype != object
        hashed.update(
            np.asarray(part).tobytes() if numeric else repr(np.asarray(part, object).tolist()).encode()
        )
    return hashed.hexdigest()
