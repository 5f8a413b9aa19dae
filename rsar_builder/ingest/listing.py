"""Finding a source's files. Nothing is ever opened by a path from a label: only what is listed here."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from operator import attrgetter
from pathlib import Path
from typing import NamedTuple

from rsar_builder.errors import SourceError
from rsar_builder.images.info import IMAGE_SUFFIXES
from rsar_builder.ingest.names import is_plain
from rsar_builder.ingest.register import DEMO_FOLDER
from rsar_builder.workspace.folder import DATABASE_NAME

NAMES_SUFFIXES = (".yaml", ".yml", ".names")
LIST_SUFFIXES = (".txt", ".list", ".lst", ".csv")
_TEXT_SUFFIXES = {".xml", ".json", ".tsv", ".parquet", *NAMES_SUFFIXES, *LIST_SUFFIXES}
# A workspace may be a folder of the source, and the rest of what it holds is then the source's.
_MADE_IN_WORKSPACE = {
    "cache",
    "models",
    "releases",
    "review",
    DEMO_FOLDER,
    "worst-cases.png",
    "before-after.png",
}
_COMPANION = re.compile(
    r"imagesets|classes\.txt|data(set)?\.ya?ml|.*\.names|(train|trainval|val|valid|test)\.(txt|li?st)"
)


class Entry(NamedTuple):
    name: str
    """Its path from the folder that was listed, with forward slashes."""
    path: str
    suffix: str
    """In lower case."""
    bytes: int
    modified_ns: int
    leaves: bool
    """Whether a link takes it out of that folder."""


@dataclass
class Listing:
    path: Path
    """The label file, or the folder that `labels` are named from."""
    root: Path
    """The folder that `images` are named from."""
    images: list[Entry] = field(default_factory=list)
    labels: list[Entry] = field(default_factory=list)
    companions: list[Entry] = field(default_factory=list)
    """Class names and split lists that lie above or beside `path`."""
    unreadable: list[tuple[str, str]] = field(default_factory=list)
    """Folders and links that lead nowhere, each with the cause."""


def list_source(path: Path, images: Path | None) -> Listing:
    """`path` is a folder or a label file. Its images lie in `images`, or else within or near it."""
    for given in filter(None, (path, images)):
        if not given.exists():
            raise SourceError(f"{given} is not there. Put it back, or correct its path in rsar.toml.")
    if images and not images.is_dir():
        raise SourceError(f"{images} is not a folder. Set `images` in rsar.toml to the folder of the images.")
    if path.suffix.lower() in NAMES_SUFFIXES and path.is_file():
        path = path.parent
    folder = path if path.is_dir() else path.parent
    listing = Listing(path, images or folder)
    found = _walk(folder, listing) if path == folder or not images else []
    if path == folder:
        listing.labels = [entry for entry in found if entry.suffix in _TEXT_SUFFIXES]
    else:
        listing.labels = [_entry(path.name, str(path), path.stat())]
    listing.images = _images(_walk(images, listing) if images else found)
    if path != folder or not _images(found):
        _look_around(listing, folder, finds_images=not images)
    return listing


def _look_around(listing: Listing, folder: Path, finds_images: bool) -> None:
    """Adds what lies beside the labels and is named as a part of the same dataset."""
    # From `labels/train` that is two folders up, but from `ships` one at most.
    above = folder.parents[: 2 if is_plain(folder.name) and is_plain(folder.parent.name) else 1]
    for parent in above if listing.path == folder else [folder, *above]:
        children = os.listdir(parent) if os.access(parent, os.R_OK) else []  # noqa: PTH208
        if finds_images and not listing.images:
            near = [name for name in children if is_plain(name)]
            listing.root, listing.images = parent, _images(_walk(parent, listing, near))
        beside = [name for name in children if _COMPANION.fullmatch(name.lower())]
        listing.companions += _walk(parent, listing, beside)
        if listing.images and listing.root.is_relative_to(parent):
            return


def keeps_to_source(entries: Sequence[Entry]) -> bool:
    """Whether links out of the source are strays. A source made mostly of them was linked on purpose."""
    return 2 * sum(entry.leaves for entry in entries) <= len(entries)


def _images(entries: list[Entry]) -> list[Entry]:
    return [entry for entry in entries if entry.suffix in IMAGE_SUFFIXES]


def _entry(name: str, path: str, status: os.stat_result, leaves: bool = False) -> Entry:
    suffix = name[name.rfind(".") :].lower()
    # A label that is edited often keeps its size, and unpacking an archive can set any modification time.
    changed = status.st_mtime_ns if suffix in IMAGE_SUFFIXES else max(status.st_mtime_ns, status.st_ctime_ns)
    return Entry(name, path, suffix, status.st_size, changed, leaves)


def _walk(root: Path, listing: Listing, only: Sequence[str] | None = None) -> list[Entry]:
    """The files under `root`, or under its children called `only`, in order of name."""
    entries = []
    inside = os.path.join(root.resolve(), "")  # noqa: PTH118
    linked = {inside}
    waiting = [(str(root), "", False)] if only is None or only else []
    while waiting:
        folder, prefix, outside = waiting.pop()
        try:
            children = list(_children(folder))
        except OSError as error:
            listing.unreadable.append((prefix or ".", str(error.strerror)))
            continue
        for child in children:
            if only is not None and not prefix and child.name not in only:
                continue
            name, leaves = prefix + child.name, outside
            try:
                if child.is_symlink():
                    target = os.path.join(os.path.realpath(child.path, strict=True), "")  # noqa: PTH118
                    leaves = not target.startswith(inside)
                    if child.is_dir():
                        # Its files are listed by their own path, or it leads back to where it starts.
                        if (not leaves and only is None) or any(seen.startswith(target) for seen in linked):
                            continue
                        linked.add(target)
                if child.is_dir():
                    waiting.append((child.path, f"{name}/", leaves))
                elif child.is_file():
                    entries.append(_entry(name, child.path, child.stat(), leaves))
            except OSError as error:
                listing.unreadable.append((name, str(error.strerror)))
    return sorted(entries, key=attrgetter("name"))


def _children(folder: str) -> Iterator[os.DirEntry[str]]:
    """All but hidden files and what a workspace has made, which would otherwise be read back in."""
    with os.scandir(folder) as scan:
        children = sorted(scan, key=attrgetter("name"))
    is_workspace = any(child.name == DATABASE_NAME for child in children)
    for child in children:
        made = is_workspace and child.name in _MADE_IN_WORKSPACE
        if not (made or child.name.startswith((".", "__MACOSX", "~$"))):
            yield child
