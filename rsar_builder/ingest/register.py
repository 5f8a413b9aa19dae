"""Listing a source in `rsar.toml`, with the user's own comments and layout left as they are."""

import os
import shlex
from itertools import chain, count
from os import PathLike
from pathlib import Path

import tomlkit

from rsar_builder.config.sources import Source
from rsar_builder.errors import ConfigError
from rsar_builder.files import replacing
from rsar_builder.ingest.names import is_plain, printable
from rsar_builder.workspace import Workspace

Location = str | PathLike[str]

# Where `rsar demo` draws its sources, and the stamp that it leaves on the workspace.
DEMO_FOLDER, DEMO_STAMP = "demo-scenes", "demo"


def add_source(
    workspace: Workspace,
    path: Location,
    images: Location | None = None,
    name: str | None = None,
    **settings: str | None,
) -> str:
    """Lists a folder or a label file as a source, and gives its name. `settings` are keys of its table.

    A path that is listed already keeps its name, and a name that is listed already gets the new path.
    """
    source = locate(Path.cwd(), path)
    with workspace.writing():
        workspace.reload_config()
        check_not_demo(workspace, source)
        listed = workspace.config.sources
        same = next(
            (key for key, each in listed.items() if locate(workspace.root, each.path) == source), None
        )
        if name and same and name not in listed and not images:
            raise ConfigError(
                f"{path} is listed as {same!r} already. To rename it, edit {workspace.config_path}."
            )
        name = name or same or _moved_name(workspace, source) or _free_name(source, set(listed))
        values = {key: value for key, value in settings.items() if value}
        if name != same:
            values = {"path": written_path(workspace, source)} | values
        if images:
            values["images"] = written_path(workspace, locate(Path.cwd(), images))
        if any(printable(text) != text or min(text) < " " for text in (name, *values.values())):
            raise ConfigError(f"{printable(str(source))} has a name that is not Unicode text. Rename it.")
        before = listed[name].model_dump() if name in listed else {}
        # The images' old place is of no use to a source that has moved with them.
        kept = None if name == same or images else before.get("images")
        lost = kept and not locate(workspace.root, kept).exists()
        if lost or Source.model_validate(before | values).model_dump() != before:
            document = tomlkit.parse(workspace.config_path.read_text("utf-8-sig"))
            tables = document.setdefault("sources", tomlkit.table(is_super_table=True))
            if name in tables:
                tables[name].update(values)
                if lost:
                    del tables[name]["images"]
            else:
                tables[name] = values
            write_config(workspace, tomlkit.dumps(document).encode())
    return name


def check_not_demo(workspace: Workspace, source: Path) -> None:
    """The demo's scenes, classes, model and releases must never become part of a real dataset."""
    if workspace.stamp(DEMO_STAMP) and not source.is_relative_to(workspace.root / DEMO_FOLDER):
        raise ConfigError(
            f"{workspace.root} is the workspace of `rsar demo`, and {printable(str(source))} would be mixed "
            "with its simulated scenes. Give your own data a new workspace with -w DIR."
        )


def write_config(workspace: Workspace, text: bytes) -> None:
    with replacing(workspace.config_path) as draft:
        draft.write_bytes(text)
    workspace.reload_config()


def locate(start: Path, path: Location) -> Path:
    """The absolute path. A label file that is a link stays where it is named, beside its images."""
    joined = start / os.path.expanduser(path)  # noqa: PTH111 - `Path` raises for a folder called ~old
    return joined.parent.resolve() / joined.name if joined.is_file() else joined.resolve()


def written_path(workspace: Workspace, path: Path) -> str:
    """Relative where the two share a folder and so may be moved together; otherwise absolute."""
    if path.parts[:2] != workspace.root.parts[:2]:
        return path.as_posix()
    return Path(os.path.relpath(path, workspace.root)).as_posix()


def _moved_name(workspace: Workspace, path: Path) -> str | None:
    """The listed source that now lies at `path`. As a second source, its images would all get new stems."""
    places = {name: locate(workspace.root, each.path) for name, each in workspace.config.sources.items()}
    gone = {name: place for name, place in places.items() if not place.exists()}
    for name, place in gone.items():
        if place.name == path.name and name in _usual_names(path):
            return name
    for name, place in gone.items():
        raise ConfigError(
            f"The source {name!r} is no longer at {place}. If {printable(str(path))} is its new place, "
            f"pass --name {shlex.quote(name)}. If it is another source, pass a new --name."
        )
    return None


def _usual_names(path: Path) -> list[str]:
    """The folder's name, past any like `annotations` or `train` that say nothing about the source."""
    folder = path if path.is_dir() else path.parent
    telling = (each.name for each in [folder, *folder.parents] if each.name and not is_plain(each.name))
    name = next(telling, "source")
    return [name, f"{name}-{path.stem}"] if path.stem != name else [name]


def _free_name(path: Path, taken: set[str]) -> str:
    usual = _usual_names(path)
    numbered = (f"{usual[0]}-{number}" for number in count(2))
    return next(each for each in chain(usual, numbered) if each not in taken)
