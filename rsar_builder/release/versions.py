"""Version numbers, by Croissant's rule."""

import re
from pathlib import Path

from rsar_builder.errors import ConfigError
from rsar_builder.formats.manifest import VERSION_PATTERN, Manifest
from rsar_builder.release.changes import Changes

FIRST_VERSION = "0.1.0"


def parse_version(version: str) -> tuple[int, ...]:
    if not re.fullmatch(VERSION_PATTERN, version):
        raise ConfigError(f"{version!r} is not a version. Give three numbers, such as 1.0.0, or none.")
    return tuple(map(int, version.split(".")))


def released_versions(releases: Path) -> list[str]:
    """Lowest first."""
    names = (path.name for path in releases.glob("*") if path.is_dir())
    return sorted((name for name in names if re.fullmatch(VERSION_PATTERN, name)), key=parse_version)


def next_version(previous: Manifest, manifest: Manifest, changes: Changes) -> str:
    """Major if records were edited, removed or moved; minor if some were only added; else a patch."""
    major, minor, patch = parse_version(previous.version)
    # YOLO and COCO name a class by its place in the list, so a new order edits their records.
    numbered = {"coco", "yolo"} & {*previous.formats} & {*manifest.formats}
    reordered = any(a != b for a, b in zip(previous.classes, manifest.classes, strict=False))
    if changes.edits_records or (numbered and reordered):
        return f"{major + 1}.0.0"
    return f"{major}.{minor + 1}.0" if changes.adds_records else f"{major}.{minor}.{patch + 1}"
