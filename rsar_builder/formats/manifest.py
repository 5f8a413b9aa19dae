"""`manifest.json`: what a release holds, where it came from and what was left out."""

import hashlib
import re
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, JsonValue, ValidationError
from pydantic.dataclasses import dataclass

from rsar_builder.config.release import VERSION_PATTERN, FormatName
from rsar_builder.config.section import Split
from rsar_builder.errors import ConfigError, ReleaseError

MANIFEST = "manifest.json"
IMAGES_TABLE = "images.parquet"
OBJECTS_TABLE = "objects.parquet"
UNSEALED = "0" * 64

_MARK = b'"rsar_builder_manifest"'
_CHECKSUM = re.compile(rb'(?<="checksum": ")[0-9a-f]{64}')

Sha256 = Annotated[str, Field(pattern=r"^[0-9a-f]{64}$")]
_DESCRIBED = ConfigDict(use_attribute_docstrings=True)


class Record(BaseModel):
    """Unknown keys are passed over, so that later manifests may add some."""

    model_config = ConfigDict(frozen=True, use_attribute_docstrings=True)


class Tally(Record):
    """`found` + `added` = `released` + `excluded`. A tiled scene and its objects count once."""

    found: int
    """In the source."""
    added: int = 0
    """By cleaning, from a dropped copy, or by an annotator."""
    released: int
    excluded: int


class SourceRecord(Record):
    name: str
    licence: str | None
    citation: str | None
    url: str | None
    class_map: dict[str, str]
    images: Tally
    boxes: Tally


class SplitRecord(Record):
    """What a split's folders hold. Each tile counts, and each box in it."""

    images: int
    boxes: int
    unreviewed: int
    """The boxes that are a model's pseudo-labels, which no person has checked."""
    difficult: int
    origins: dict[str, int]
    classes: dict[str, int]


class ReviewCoverage(Record):
    """The released objects, each counted once."""

    objects: int
    by_people: int
    """Rotated in their source, or accepted, adjusted or added by an annotator."""
    unreviewed: int
    mean_expected_iou: float | None
    """Of the unreviewed, by the model's own estimate."""


class IntervalRecord(Record):
    """An estimate with its 95% confidence interval."""

    value: float
    low: float
    high: float


class AuditRecord(Record):
    """How well the unreviewed labels agree with a random sample of boxes that people drew blind."""

    sample: int
    population: int
    """The unreviewed boxes that it speaks for."""
    uncovered: int
    """Those that arrived after the sample was drawn."""
    mean_iou: IntervalRecord
    iou_50: IntervalRecord
    """The share with an IoU of at least 0.5."""
    iou_75: IntervalRecord


class ModelRecord(Record):
    engine: str
    sha256: str
    objects: int
    """The released objects that carry its pseudo-label."""
    description: dict[str, JsonValue]


class StyleRecord(Record):
    source: str
    class_name: str
    style: str
    """How the source draws that class: `envelope`, `tight` or `round`."""


@dataclass(frozen=True, slots=True, config=_DESCRIBED)
class Exclusion:
    source: str
    kind: Literal["image", "box", "file"]
    """An image with all its boxes, boxes alone, or a label file that could not be read."""
    file: str
    """Its path within the source."""
    reason: str
    detail: str
    boxes: int


class Manifest(Record):
    """The manifest of an RSAR Builder release."""

    rsar_builder_manifest: Literal[1] = 1
    """The version of this format."""
    checksum: Sha256 = UNSEALED
    """The SHA-256 of this file, taken with this value set to zeros."""
    name: str
    version: str = Field("0.0.0", pattern=VERSION_PATTERN)
    previous: str | None = None
    """The version that the release notes compare it with."""
    builder: str = ""
    """The version of RSAR Builder that made it."""
    inputs: Sha256 = UNSEALED
    """A digest of all that it was made from. While this stays the same, there is nothing to release."""
    description: str | None
    licence: str | None
    citation: str | None
    url: str | None
    formats: list[FormatName]
    native_depth: bool
    """Whether images that have a stretch hold their source's own values, and not the stretched grey."""
    classes: list[str]
    """In the order of their YOLO indices (from 0) and COCO ids (from 1)."""
    splits: dict[Split, SplitRecord]
    sources: list[SourceRecord]
    review: ReviewCoverage
    audit: AuditRecord | None
    models: list[ModelRecord]
    styles: list[StyleRecord]
    settings: dict[str, JsonValue]
    """The tables of rsar.toml that shape the data."""
    findings: dict[str, int] = {}
    """How many findings of each kind cleaning made."""
    kept_leaks: list[tuple[str, str]] = []
    """Stems of images in different splits that cleaning found to share pixels, and that were kept."""
    exclusions: list[Exclusion]
    files: dict[str, Sha256] = {}
    """The SHA-256 of every other file, by its path."""


def is_release(folder: Path) -> bool:
    """Whether RSAR Builder made `folder`, even if it has lost its manifest since."""
    if (folder / IMAGES_TABLE).is_file() and (folder / OBJECTS_TABLE).is_file():
        return True
    if not (folder / MANIFEST).is_file():
        return False
    with (folder / MANIFEST).open("rb") as file:
        return _MARK in file.read(256)


def check_outside_releases(path: Path, option: str) -> None:
    """Refuses to write in a release, which would make `rsar verify` fail."""
    for folder in (path.resolve(), *path.resolve().parents):
        if is_release(folder):
            raise ConfigError(
                f"Writing to {path} would change the release {folder}. Pass another place with {option}."
            )


def read_manifest(folder: Path) -> Manifest:
    path = folder / MANIFEST
    if not path.is_file():
        raise ReleaseError(f"{path} is missing. Pass a whole release, such as releases/0.1.0.")
    try:
        return Manifest.model_validate_json(path.read_bytes())
    except ValidationError as error:
        fault = error.errors(include_input=False)[0]
        if fault["loc"] == ("rsar_builder_manifest",):
            raise ReleaseError(f"{path} is in a later format. Upgrade RSAR Builder.") from error
        place = ".".join(map(str, fault["loc"])) or "the file"
        raise ReleaseError(f"{path} is damaged ({place}: {fault['msg']}). Get the release again.") from error


def encode_manifest(manifest: Manifest) -> bytes:
    return seal(manifest.model_dump_json(indent=1).encode() + b"\n")


def seal(text: bytes) -> bytes:
    """A manifest's text with its own checksum filled in. An intact manifest is left as it is."""
    unsealed = _CHECKSUM.sub(UNSEALED.encode(), text, count=1)
    return _CHECKSUM.sub(hashlib.sha256(unsealed).hexdigest().encode(), unsealed, count=1)
