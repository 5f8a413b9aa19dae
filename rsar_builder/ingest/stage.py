"""The ingest stage: each source that has changed is read again, and only its differences are stored."""

import hashlib
from collections import Counter
from collections.abc import Sequence

from rsar_builder import __version__
from rsar_builder.config.sources import Source
from rsar_builder.errors import ConfigError, SourceError
from rsar_builder.ingest.ledger import Ledger
from rsar_builder.ingest.listing import Listing, list_source
from rsar_builder.ingest.register import (
    Location,
    add_source,
    check_not_demo,
    locate,
    write_config,
    written_path,
)
from rsar_builder.ingest.summary import Ingested, summarise
from rsar_builder.memory import collecting_seldom
from rsar_builder.workspace import Workspace, sources

_REMOVED = ""  # the signature of a source that rsar.toml no longer lists


def ingest(workspace: Workspace, names: Sequence[str] | None = None) -> Ingested:
    """Brings the workspace up to date with the sources of these names, or with all in `rsar.toml`."""
    listed = workspace.config.sources
    if not listed:
        raise ConfigError(f"{workspace.config_path} lists no source. Add one with `rsar ingest SOURCE`.")
    if unknown := [name for name in names or () if name not in listed]:
        raise ConfigError(
            f"{workspace.config_path} has no source {unknown[0]!r}. It lists {', '.join(listed)}."
        )
    for source in listed.values():
        check_not_demo(workspace, locate(workspace.root, source.path))
    with workspace.writing():
        stored = sources.read_sources(workspace)
        removed = [name for name in stored if name not in listed and stored[name].signature != _REMOVED]
        for name in removed:
            sources.finish_source(workspace, name, _REMOVED)
        changed = {name: _update(workspace, name) for name in names or listed}
        if removed or any(changed.values()):
            from rsar_builder.images.patches import remove_packs

            remove_packs(workspace.patches, sources.read_checksums(workspace))
        return summarise(workspace, changed)


def ingest_path(
    workspace: Workspace,
    path: Location,
    images: Location | None = None,
    name: str | None = None,
    **settings: str | None,
) -> Ingested:
    """Lists a source and ingests it. If nothing in it can be used, `rsar.toml` is left as it was."""
    with workspace.writing():
        before = workspace.config_path.read_bytes()
        added = add_source(workspace, path, images, name, **settings)
        try:
            return ingest(workspace, [added])
        except SourceError:
            write_config(workspace, before)
            raise


def _update(workspace: Workspace, name: str) -> bool:
    """Whether the source had changed."""
    source = workspace.config.sources[name]
    images = locate(workspace.root, source.images) if source.images else None
    listing = list_source(locate(workspace.root, source.path), images)
    signature = _signature(workspace, source, listing)
    stored = sources.read_sources(workspace).get(name)
    if stored and stored.signature == signature:
        return False
    with collecting_seldom():
        _read(workspace, name, listing, signature)
    return True


def _signature(workspace: Workspace, source: Source, listing: Listing) -> str:
    settings = source.model_dump(exclude={"licence", "citation", "url"})
    root = written_path(workspace, listing.root)
    digest = hashlib.sha256(
        ascii((__version__, settings, workspace.config.dataset.classes, root, listing.unreadable)).encode()
    )
    for entry in listing.images + listing.labels + listing.companions:
        digest.update(f"{entry.name!a} {entry.bytes} {entry.modified_ns}\n".encode())
    return digest.hexdigest()


def _read(workspace: Workspace, name: str, listing: Listing, signature: str) -> None:
    # A source that is as it was needs none of these, nor the libraries behind them.
    from rsar_builder.ingest.boxes import Rotation
    from rsar_builder.ingest.classes import map_classes
    from rsar_builder.ingest.pairing import pair_up
    from rsar_builder.ingest.reading import read_source
    from rsar_builder.ingest.splits import find_splits
    from rsar_builder.ingest.storing import Store

    source, ledger = workspace.config.sources[name], Ledger(name)
    reading = read_source(listing, source, ledger)
    pairs = pair_up(listing, reading, source, ledger)
    splits = find_splits(pairs, listing, source, ledger)
    written = Counter(shape.class_name for pair in pairs for shape in pair.labels.shapes)
    classes = map_classes(written, source.class_map, _known_classes(workspace, name), ledger)
    rotation = Rotation.of([pair.labels for pair in pairs], reading.format, source)
    store, image_ids, resized = Store(workspace, listing, ledger), [], []
    for batch in store.batches(pairs, splits, classes, rotation):
        with workspace.transaction():
            sources.begin_source(workspace, name, reading.format, written_path(workspace, listing.root))
            image_ids += store.write(batch)
        resized += [
            each.pair.image.name
            for each, _ in batch
            if each.pair.labels.size not in (None, (0, 0), each.size)
        ]
    if not image_ids:
        raise ledger.nothing_usable(listing.path)
    if resized:
        ledger.note(
            f"Labels state another size than their image has ({len(resized):,}, such as {resized[0]}). "
            "Boxes are taken as the image's pixels: check them if it was resized after labelling."
        )
    sources.finish_source(workspace, name, signature, image_ids, ledger.set_aside, ledger.notes)


def _known_classes(workspace: Workspace, name: str) -> list[str]:
    """The dataset's classes, then those of the sources listed before this one."""
    order = list(workspace.config.sources)
    earlier = order[: order.index(name)]
    counts = sources.count_boxes(workspace) if earlier else []
    return [*workspace.config.dataset.classes, *(row[1] for row in counts if row[0] in earlier)]
