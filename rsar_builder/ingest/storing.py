"""Opening a source's new images and storing what changed, in batches that a kill cannot tear."""

import zlib
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from rsar_builder.config.section import Split
from rsar_builder.duplicates import fingerprint
from rsar_builder.errors import ImageError
from rsar_builder.files import hash_file
from rsar_builder.images.examine import Examined, examine
from rsar_builder.images.info import WHOLE_PIXELS, ImageFile
from rsar_builder.images.limits import ImageLimitError
from rsar_builder.images.parallel import map_ahead
from rsar_builder.images.patches import cut_patches, write_pack
from rsar_builder.ingest.boxes import LEFT_OUT, Rotation, make_boxes
from rsar_builder.ingest.identity import Departed, Stems, has_moved, match_objects
from rsar_builder.ingest.ledger import Ledger, Refusal, cause_of
from rsar_builder.ingest.listing import Entry, Listing
from rsar_builder.ingest.names import stem_of
from rsar_builder.ingest.pairing import Pair
from rsar_builder.progress import track
from rsar_builder.workspace import Workspace, sources
from rsar_builder.workspace.findings import store_fingerprints
from rsar_builder.workspace.sources import Placement, SourceBox, StoredImage, StoredObject

# A commit waits for the disk, and a kill loses what came after the last.
_IMAGES_A_COMMIT = 1000
_BYTES_A_COMMIT = 2**28


class Content(NamedTuple):
    file: ImageFile
    sha256: str
    crc: int
    fingerprint: bytes
    patches: bytes


class Arrival(NamedTuple):
    pair: Pair
    split: tuple[Split, bool]
    stored: StoredImage | None
    content: Content | None
    """None where the file is as it was."""

    @property
    def size(self) -> tuple[int, int]:
        known = self.content.file if self.content else self.stored
        assert known
        return known.width, known.height


class Store:
    """Brings one source's rows up to date. Ids are given in order of name, so a kill does not alter them."""

    def __init__(self, workspace: Workspace, listing: Listing, ledger: Ledger) -> None:
        self._workspace, self._ledger, self._source = workspace, ledger, ledger.source
        here = {image.name for image in listing.images}
        images = sources.read_stored_images(workspace, self._source)
        self._stored = {
            each.placement.file: each
            for each in images
            if each.placement.source == self._source and each.placement.file in here
        }
        self._departed = Departed(
            (each for each in images if self._stored.get(each.placement.file) is not each), self._source
        )
        self._stems = Stems(sources.read_stems(workspace))

    def batches(
        self,
        pairs: Sequence[Pair],
        splits: Sequence[tuple[Split, bool]],
        classes: Mapping[str, str],
        rotation: Rotation,
    ) -> Iterator[list[tuple[Arrival, list[SourceBox]]]]:
        """The usable images with their usable boxes. All else goes into the ledger."""
        size = _BYTES_A_COMMIT * len(pairs) // (1 + sum(pair.image.bytes for pair in pairs))
        size = min(max(size, 1), _IMAGES_A_COMMIT)
        # Shares large enough that the threads read on during a commit, and small enough that all get one.
        arrivals = self._arrivals(pairs, splits, rotation, max(min(size, len(pairs) // 4) // 8, 1))
        while batch := list(islice(arrivals, size)):
            made = make_boxes([(each.pair.labels, *each.size) for each in batch], classes, rotation)
            usable = [(each, self._usable(each.pair, boxes)) for each, boxes in zip(batch, made, strict=True)]
            if kept := [(each, boxes) for each, boxes in usable if boxes is not None]:
                yield kept

    def write(self, batch: Sequence[tuple[Arrival, list[SourceBox]]]) -> list[int]:
        """The images' ids. Call it inside a transaction."""
        fingerprints: list[tuple[int, bytes]] = []
        ids = [self._write_image(arrival, fingerprints) for arrival, _ in batch]
        objects = sources.read_stored_objects(self._workspace, ids)
        for image_id, (arrival, boxes) in zip(ids, batch, strict=True):
            if arrival.size[0] * arrival.size[1] > WHOLE_PIXELS:
                # Stages go through objects in order of id, and a large JPEG can only be read downwards.
                boxes.sort(key=lambda box: box.horizontal[1])
            self._write_objects(image_id, objects.get(image_id, []), boxes)
        store_fingerprints(self._workspace, fingerprints)
        contents = (arrival.content for arrival, _ in batch)
        write_pack(self._workspace.patches, {each.sha256: each.patches for each in contents if each})
        return ids

    def _arrivals(
        self, pairs: Sequence[Pair], splits: Sequence[tuple[Split, bool]], rotation: Rotation, batch: int
    ) -> Iterator[Arrival]:
        looks = track(map_ahead(partial(self._look, rotation), pairs, batch), "Reading images", len(pairs))
        for found, pair, split in zip(looks, pairs, splits, strict=True):
            if isinstance(found, Refusal):
                self._ledger.add("image", pair.image.name, *found, pair.labels.box_count)
            else:
                yield Arrival(pair, split, self._stored.get(pair.image.name), found)

    def _look(self, rotation: Rotation, pair: Pair) -> Content | Refusal | None:
        """What a new or changed file holds, or why it is refused. Runs on any thread."""
        image, stored = pair.image, self._stored.get(pair.image.name)
        try:
            if stored and _is_unchanged(image, stored):
                return None
            seen = examine(Path(image.path))
        except (ImageError, OSError) as error:
            reason = "image past a limit" if isinstance(error, ImageLimitError) else "unreadable image"
            return Refusal(reason, cause_of(error).replace(image.path, image.name))
        patches = b"" if rotation.upright_too else _patches(seen, pair)
        crc = zlib.crc32(np.ascontiguousarray(seen.grey).data)
        return Content(seen.file, seen.sha256, crc, fingerprint(seen.grey), patches)

    def _usable(self, pair: Pair, made: list[SourceBox | Refusal]) -> list[SourceBox] | None:
        """An image's good boxes, or None if it has only bad ones and so would pass for background."""
        boxes = [box for box in made if isinstance(box, SourceBox)]
        if len(boxes) == pair.labels.box_count:
            return boxes
        faults = [Refusal("malformed box", fault) for fault in pair.labels.faults]
        faults += [box for box in made if isinstance(box, Refusal)]
        for reason, detail in faults:
            self._ledger.add("box", pair.image.name, reason, f"{pair.label_file}: {detail}", 1)
        if boxes or all(reason == LEFT_OUT for reason, _ in faults):
            return boxes
        self._ledger.add(
            "image",
            pair.image.name,
            "no usable box",
            "All of its boxes are set aside, so it is not background.",
        )
        return None

    def _write_image(self, arrival: Arrival, fingerprints: list[tuple[int, bytes]]) -> int:
        image, content, (split, given) = arrival.pair.image, arrival.content, arrival.split
        stored = arrival.stored or (content and self._departed.claim(image.name, content.sha256))
        keeps_name = stored and stem_of(stored.placement.file) == stem_of(image.name)
        stem = stored.placement.stem if stored and keeps_name else self._stems.take(self._source, image.name)
        if stored and not (given or stored.placement.split_given):
            split = stored.placement.split  # cleaning may have moved it to its scene's other tiles
        placement = Placement(self._source, image.name, stem, split, given, image.bytes, image.modified_ns)
        if not stored:
            assert content
            image_id = sources.add_image(self._workspace, placement, *content[:3])
            fingerprints.append((image_id, content.fingerprint))
            return image_id
        if placement != stored.placement:
            sources.place_image(self._workspace, stored.id, placement)
        if content and content.sha256 != stored.sha256:
            sources.replace_content(self._workspace, stored.id, *content[:3])
            fingerprints.append((stored.id, content.fingerprint))
            if (content.crc, *arrival.size) != (stored.pixels_crc, stored.width, stored.height):
                sources.revise_objects_of(self._workspace, stored.id)
        return stored.id

    def _write_objects(self, image_id: int, stored: list[StoredObject], boxes: list[SourceBox]) -> None:
        if [each.box for each in stored if each.present] == boxes:
            return
        pairs = match_objects(stored, boxes) if stored else [(None, box) for box in boxes]
        for old, box in pairs:
            if old and box:
                moved = has_moved(old.box, box)
                box = box if moved else box._replace(horizontal=old.box.horizontal, rotated=old.box.rotated)
                if box != old.box or not old.present:
                    sources.update_object(self._workspace, old.id, box, revised=moved)
            elif old and old.present:
                sources.remove_object(self._workspace, old.id)
        sources.add_objects(self._workspace, image_id, [box for old, box in pairs if box and not old])


def _patches(seen: Examined, pair: Pair) -> bytes:
    """Only where `seen.grey` is what a later decoding would give: no raster, and no overview."""
    if seen.file.is_raster or seen.grey.shape != (seen.file.height, seen.file.width):
        return b""
    y, x = seen.grey.shape if pair.labels.in_shares else (1, 1)
    boxes = (shape.box for shape in pair.labels.shapes)
    return cut_patches(seen.grey, [(x0 * x, y0 * y, x1 * x, y1 * y) for x0, y0, x1, y1 in boxes])


def _is_unchanged(image: Entry, stored: StoredImage) -> bool:
    if image.bytes != stored.placement.bytes:
        return False
    return image.modified_ns == stored.placement.modified_ns or hash_file(Path(image.path)) == stored.sha256
