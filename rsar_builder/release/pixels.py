"""Putting the images into a draft."""

from functools import partial
from pathlib import Path

from rsar_builder.errors import ReleaseError
from rsar_builder.files import hash_file
from rsar_builder.images.parallel import map_ahead
from rsar_builder.progress import track
from rsar_builder.release.draft import Draft
from rsar_builder.release.layout import Transfer


def write_images(draft: Draft, transfers: list[Transfer], native_depth: bool) -> None:
    """Each source file is checked against its ingested checksum, since the labels belong to those pixels."""
    copies = [each for each in transfers if not each.windows]
    for _ in track(map_ahead(partial(_copy, draft), copies, batch=64), "Copying images", len(copies)):
        pass
    drawn = [each for each in transfers if each.windows]
    for _ in track(
        map_ahead(partial(_draw, draft, native_depth), drawn, batch=1), "Drawing images", len(drawn)
    ):
        pass


def _copy(draft: Draft, transfer: Transfer) -> None:
    path = transfer.image.file.path
    try:
        source = path.open("rb", buffering=0)
    except FileNotFoundError:
        raise _stale(path) from None
    with source:
        if draft.write(transfer.paths[0], source.readall(), source.fileno()) != transfer.image.sha256:
            raise _stale(path)


def _draw(draft: Draft, native_depth: bool, transfer: Transfer) -> None:
    from rsar_builder.images.export import export_windows

    file = transfer.image.file
    if not file.path.is_file() or hash_file(file.path) != transfer.image.sha256:
        raise _stale(file.path)
    for name, content in zip(
        transfer.paths, export_windows(file, transfer.windows, native_depth), strict=True
    ):
        draft.write(name, content)


def _stale(path: Path) -> ReleaseError:
    return ReleaseError(f"{path} has changed or gone since it was ingested. Run `rsar run` to take that in.")
