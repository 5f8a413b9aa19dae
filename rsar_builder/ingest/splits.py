"""Each image's split: the source's own, or a stable one made from the image's name."""

import hashlib
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path

from rsar_builder.config.section import SPLITS, Split
from rsar_builder.config.sources import Source
from rsar_builder.errors import FormatError, SourceError
from rsar_builder.formats.splits import SPLIT_WORDS, split_of
from rsar_builder.formats.text import MOST_SIDECAR_BYTES, read_text
from rsar_builder.ingest.ledger import Ledger
from rsar_builder.ingest.listing import LIST_SUFFIXES, Listing
from rsar_builder.ingest.names import (
    fold,
    folder_of,
    folder_split,
    is_plain,
    key_of,
    stem_of,
    telling_words,
    with_leading_zeros,
)
from rsar_builder.ingest.pairing import Pair

_TENTHS: tuple[Split, ...] = (*("train",) * 8, "val", "test")
# The ends of tiles' names: four pixel ranges as in HRSID, and a size and an offset as in DOTA's tools.
_TILE = re.compile(r"((_\d+){4}|__[\d.]+__\d+___\d+)(_[a-z]+\.rf\.\w+)?$")


def find_splits(
    pairs: Sequence[Pair], listing: Listing, source: Source, ledger: Ledger
) -> list[tuple[Split, bool]]:
    """For each pair its split, and whether that is the source's own."""
    if source.split:
        return [(source.split, True)] * len(pairs)
    listed = _read_lists(listing, {pair.label_file for pair in pairs}, ledger)
    own = [_own_split(pair, listed) for pair in pairs]
    if not any(own):
        own = _from_image_names(pairs) or [_from_own_folder(listing, ledger)] * len(pairs)
    if not any(own):
        return [(stable_split(pair.image.name), False) for pair in pairs]
    if unsplit := own.count(None):
        ledger.note(f"Images in none of the source's splits go to train ({unsplit:,}).")
    return [(split or "train", split is not None) for split in own]


def stable_split(name: str) -> Split:
    """80% train, 10% val and 10% test, by the name alone. Tiles named for one scene go together."""
    scene = _TILE.sub("", key_of(name))
    return _TENTHS[int.from_bytes(hashlib.sha256(scene.encode()).digest()[:8]) % 10]


def _own_split(pair: Pair, listed: dict[str, set[Split]]) -> Split | None:
    """A list outranks the label file's name or folder, which outranks the image's folder."""
    name = pair.image.name
    folder = folder_split(name)
    placed = pair.splits or ({folder} if folder else set())
    lists = listed and (listed.get(_key_in_folder(name)) or listed.get(key_of(name)))
    return max(lists or placed, key=SPLITS.index, default=None)


def _key_in_folder(path: str) -> str:
    return f"{key_of(folder_of(fold(path)))}/{key_of(path)}"


def _read_lists(listing: Listing, label_files: set[str], ledger: Ledger) -> dict[str, set[Split]]:
    """The splits of each image in files such as `ImageSets/Main/train.txt`."""
    texts = [
        entry
        for entry in listing.labels + listing.companions
        if entry.suffix in LIST_SUFFIXES and entry.name not in label_files
        # A table such as `test_results.csv` names images too.
        if entry.suffix != ".csv" or is_plain(stem_of(entry.name))
    ]
    lists = [(entry, split) for entry in texts if (split := split_of([stem_of(entry.name)]))]
    images = Counter(key_of(image.name) for image in listing.images) if lists else Counter()
    lists = [(entry, split) for entry, split in lists if key_of(entry.name) not in images]
    # VOC's other tasks, such as Segmentation, split the same images in their own way.
    main = [
        (entry, split) for entry, split in lists if folder_of(entry.name).lower().endswith("imagesets/main")
    ]
    listed: dict[str, set[Split]] = defaultdict(set)
    for entry, split in main or lists:
        try:
            lines = read_text(Path(entry.path), MOST_SIDECAR_BYTES).splitlines()
        except FormatError as error:
            raise SourceError(f"The split list {entry.path} cannot be read. {error}") from error
        paths = [path for line in lines if (path := _listed_image(line, images))]
        if not paths and any(map(str.strip, lines)) and is_plain(stem_of(entry.name)):
            ledger.note(f"{entry.name} names none of the images, so it gives no split.")
        for path in paths:
            listed[key_of(path)].add(split)
            if images[key_of(path)] > 1:
                listed[_key_in_folder(path)].add(split)
    # A stem that several folders hold and several lists name says nothing about any one file.
    return {key: splits for key, splits in listed.items() if images[key] < 2 or len(splits) < 2}


def _listed_image(line: str, images: Counter[str]) -> str | None:
    """The line, or else its first column: others hold VOC's flags, the label's path or boxes."""
    columns = (re.split(mark, line.strip())[0] for mark in (r"\n", r"\s+(?:-1|0|1)$", r"[,;\t]", r"\s"))
    paths = (path for column in columns for path in with_leading_zeros(column.strip('"')))
    return next((path for path in paths if key_of(path) in images), None)


def _from_image_names(pairs: Sequence[Pair]) -> list[Split | None]:
    """Only where every name tells a split, and not all the same one: `test_1.png` alone proves nothing."""
    splits: list[Split | None] = []
    for pair in pairs:
        if not (split := split_of([stem_of(pair.image.name)])):
            return []
        splits.append(split)
    return splits if len(set(splits)) > 1 else []


def _from_own_folder(listing: Listing, ledger: Ledger) -> Split | None:
    """The split of a source that is one split's folder, such as `val2017` or `test/labels`."""
    for folder in (listing.path if listing.path.is_dir() else listing.path.parent, listing.root):
        name = folder.name if telling_words(folder.name) else folder.parent.name
        told = [word for word in telling_words(name) if not word.isdigit()]
        if len(told) == 1 and (split := SPLIT_WORDS.get(told[0])):
            ledger.note(
                f"All of it goes to {split}, since its folder is called {name}. "
                "`split` in rsar.toml sets another."
            )
            return split
    return None
