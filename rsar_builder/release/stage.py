"""The release stage: choose, compare with the last release, write, and put in place."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from rsar_builder import __version__
from rsar_builder.config.release import FORMATS, Release
from rsar_builder.config.section import Split
from rsar_builder.errors import ConfigError, ReleaseError
from rsar_builder.formats.contents import Contents, Files
from rsar_builder.formats.dota.write import dota_files
from rsar_builder.formats.manifest import MANIFEST, Manifest, SplitRecord, encode_manifest, read_manifest
from rsar_builder.memory import collecting_seldom
from rsar_builder.progress import log
from rsar_builder.release.archive import write_archive
from rsar_builder.release.changes import compare
from rsar_builder.release.description import count_splits, describe
from rsar_builder.release.draft import drafting
from rsar_builder.release.layout import lay_out
from rsar_builder.release.pixels import write_images
from rsar_builder.release.selection import Selection, count_exclusions, select
from rsar_builder.release.versions import FIRST_VERSION, next_version
from rsar_builder.workspace import Workspace
from rsar_builder.workspace.cleaning import is_cleaned
from rsar_builder.workspace.counts import mark_released
from rsar_builder.workspace.findings import pin_splits
from rsar_builder.workspace.versions import parse_version, released_versions


@dataclass(frozen=True)
class Released:
    path: Path
    version: str
    created: bool
    """False if nothing had changed: `path` is then the release that already holds it all."""
    splits: dict[Split, SplitRecord]
    excluded_images: int
    excluded_boxes: int
    archive: Path | None


def release(
    workspace: Workspace,
    version: str | None = None,
    formats: Iterable[str] | None = None,
    reviewed_only: bool = False,
    archive: bool = False,
) -> Released:
    """Writes `releases/VERSION`. With no version, picks the next, or writes nothing if nothing changed."""
    settings = _settings(workspace.config.release, formats, reviewed_only)
    wanted = parse_version(version) if version is not None else None
    with workspace.writing(), collecting_seldom():
        selection = select(workspace, settings.reviewed_only)
        if not is_cleaned(workspace):
            raise ReleaseError(
                f"{workspace.root} has data that is not checked for copies and leaks between splits. "
                "Call `clean(workspace)` first, or run `rsar release`, which does."
            )
        manifest = describe(workspace, settings, selection)
        versions = released_versions(workspace.releases)
        earlier = [each for each in versions if wanted is None or parse_version(each) <= wanted]
        previous = _read_earlier(workspace.releases / earlier[-1]) if earlier else None
        created = True
        if previous and version in (None, previous.version) and previous.inputs == manifest.inputs:
            manifest, created = previous, False
        elif version in versions:
            raise ReleaseError(
                f"{workspace.releases / version} exists with other contents, and a release never changes. "
                "Give a new version, or none to have the next one chosen."
            )
        else:
            manifest = _write(workspace, settings, manifest, selection, previous, version)
        mark_released(workspace, manifest.version)
        path = workspace.releases / manifest.version
        images, boxes = count_exclusions(manifest.exclusions)
        packed = write_archive(path) if archive else None
        return Released(
            path, manifest.version, created, manifest.splits, images.total(), boxes.total(), packed
        )


def _settings(configured: Release, formats: Iterable[str] | None, reviewed_only: bool) -> Release:
    asked = set(formats or configured.formats)
    if unknown := sorted(asked - set(FORMATS)):
        raise ConfigError(f"There is no format {unknown[0]!r}. Choose from {', '.join(FORMATS)}.")
    in_order = [name for name in FORMATS if name in asked]
    return configured.model_copy(
        update={"formats": in_order, "reviewed_only": reviewed_only or configured.reviewed_only}
    )


def _read_earlier(folder: Path) -> Manifest:
    manifest = read_manifest(folder)
    if manifest.version != folder.name:
        raise ReleaseError(f"{folder} holds release {manifest.version}. Rename it back, or move it away.")
    return manifest


def _write(
    workspace: Workspace,
    settings: Release,
    manifest: Manifest,
    selection: Selection,
    previous: Manifest | None,
    version: str | None,
) -> Manifest:
    # A run with nothing to release does without pyarrow and Jinja.
    from rsar_builder.formats.croissant import croissant_files
    from rsar_builder.formats.parquet import parquet_files, read_contents
    from rsar_builder.release.card import card_files

    contents, transfers = lay_out(selection, settings)
    with drafting(workspace.releases) as draft:

        def write(files: Files) -> None:
            for name, content in files:
                draft.write(name, content)

        write_images(draft, transfers, settings.native_depth)
        changes = None
        if previous:
            before = read_contents(workspace.releases / previous.version)
            changes = compare(before, previous.files, contents, draft.checksums)
            version = version or next_version(previous, manifest, changes)
        manifest = manifest.model_copy(
            update={
                "version": version or FIRST_VERSION,
                "previous": previous and previous.version,
                "builder": __version__,
                "splits": count_splits(contents),
            }
        )
        write(parquet_files(contents))
        write(_label_files(contents, manifest))
        write(croissant_files(contents, manifest, draft.checksums))
        write(card_files(contents, manifest, previous, changes))
        manifest = manifest.model_copy(update={"files": dict(sorted(draft.checksums.items()))})
        draft.write(MANIFEST, encode_manifest(manifest))
        pin_splits(workspace)
        draft.folder.rename(workspace.releases / manifest.version)
    return manifest


def _label_files(contents: Contents, manifest: Manifest) -> Files:
    if "dota" in manifest.formats:
        yield from dota_files(contents, manifest.classes)
    if "coco" in manifest.formats:
        from rsar_builder.formats.coco.write import coco_files

        yield from coco_files(contents, manifest)
    if "yolo" in manifest.formats:
        from rsar_builder.formats.yolo.write import yolo_files

        yield from yolo_files(contents, manifest.classes)
    if "geojson" in manifest.formats:
        from rsar_builder.formats.geojson import geojson_files

        if not any(image.georeference for image in contents.images):
            log("No image is georeferenced, so objects.geojson is empty.")
        yield from geojson_files(contents)
