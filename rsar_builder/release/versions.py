"""Version numbers, by Croissant's rule."""

from rsar_builder.formats.manifest import Manifest
from rsar_builder.release.changes import Changes
from rsar_builder.workspace.versions import parse_version

FIRST_VERSION = "0.1.0"


def next_version(previous: Manifest, manifest: Manifest, changes: Changes) -> str:
    """Major if records were edited, removed or moved; minor if some were only added; else a patch."""
    major, minor, patch = parse_version(previous.version)
    # YOLO and COCO name a class by its place in the list, so a new order edits their records.
    numbered = {"coco", "yolo"} & {*previous.formats} & {*manifest.formats}
    reordered = any(a != b for a, b in zip(previous.classes, manifest.classes, strict=False))
    if changes.edits_records or (numbered and reordered):
        return f"{major + 1}.0.0"
    return f"{major}.{minor + 1}.0" if changes.adds_records else f"{major}.{minor}.{patch + 1}"
