"""Pairs of images that may show the same pixels. Nothing here decodes an image or tries all pairs."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
from numpy.typing import NDArray

from rsar_builder.duplicates.codes import differing_bits, near_codes
from rsar_builder.duplicates.fingerprints import OUTLINE_SIDE, Fingerprints
from rsar_builder.duplicates.matches import NARROWEST_MATCH, Box, Clue, Match
from rsar_builder.geometry.boxes import Flags, Floats, Integers
from rsar_builder.images.info import ImageFile
from rsar_builder.images.parallel import map_ahead
from rsar_builder.images.scene import Pixels

# Of an outline's 1,024 bits. Unrelated images differ in 512 ± 20, and a copy at a third of the size in 300.
_OUTLINE_BITS = 350
# Each candidate costs two decodes. Copies of one image stay connected through their nearest few.
_COPIES_TRIED = 3
# Of a landmark's 128 bits: two landmarks that agree on the offset may differ in more than one alone.
_LANDMARK_BITS, _LONE_LANDMARK_BITS = 36, 26
# A stack of dates over one port would otherwise pair every date with every other.
_FOOTPRINTS_TRIED = 32
_BATCHES_HELD = 1000  # before repeated pairs are weeded out

_ORDER = np.argsort(np.arange(OUTLINE_SIDE**2) * 397 % OUTLINE_SIDE**2)  # mixes the frequencies in each word


def find_candidates(
    files: Sequence[ImageFile], fingerprints: Fingerprints, new: Flags, patience: int
) -> list[Match]:
    """The likely pairs that have at least one `new` (N,) image, with the lower index first.

    More `patience` finds slightly more faint overlaps, in proportionally more time.
    """
    sizes = np.array([(file.width, file.height) for file in files]).reshape(-1, 2)
    return [
        *_by_outline(fingerprints, sizes, new),
        *_by_landmarks(fingerprints, sizes, new, patience),
        *_by_georeference(files, sizes, new),
    ]


def _by_outline(fingerprints: Fingerprints, sizes: Integers, new: Flags) -> Iterator[Match]:
    asking = np.flatnonzero(new)
    codes, outlines = _outline_codes(fingerprints.outlines, 0), fingerprints.outlines[asking]
    queries = np.concatenate(list(map_ahead(partial(_outline_codes, outlines), range(8), batch=1)))
    found = [np.empty((0, 4), np.int64)]
    for rows, others, bits in near_codes(queries, codes, _OUTLINE_BITS, patience=2):
        orientations, images = rows // len(asking), asking[rows % len(asking)]
        found.append(_nearest_few(np.column_stack([images, bits, others, orientations])[images != others]))
    nearest = _nearest_few(np.concatenate(found))
    matches = set()
    for image, _, other, orientation in nearest.tolist():
        match = Match(other, image, "outline", orientation, _whole(sizes[other]), _whole(sizes[image]))
        matches.add(match if other < image else match.reversed())
    yield from sorted(matches, key=lambda match: (match.first, match.second, match.orientation))


def _nearest_few(found: Integers) -> Integers:
    """Of rows (image, bits, ...), each image's distinct few with the fewest bits."""
    found = found[np.lexsort(found.T[::-1])]
    found = found[np.diff(found, axis=0, prepend=-1).any(1)]
    return np.asarray(
        found[np.arange(len(found)) - np.searchsorted(found[:, 0], found[:, 0]) < _COPIES_TRIED]
    )


def _outline_codes(outlines: Pixels, orientation: int) -> NDArray[np.uint32]:
    """The outlines that the images would have in another orientation, as words."""
    down, across = np.divmod(_ORDER, OUTLINE_SIDE)
    taken = across * OUTLINE_SIDE + down if orientation & 4 else _ORDER
    # Mirroring an image negates the odd frequencies along that axis.
    negated = np.packbits((across * (orientation & 1) + down * (orientation >> 1 & 1)) % 2)
    codes = np.empty(outlines.shape, np.uint8)
    for start in range(0, len(outlines), 1024):
        signs = np.unpackbits(outlines[start : start + 1024], axis=1)
        codes[start : start + 1024] = np.packbits(signs.take(taken, axis=1), axis=1) ^ negated
    return codes.view("<u4")


def _by_landmarks(fingerprints: Fingerprints, sizes: Integers, new: Flags, patience: int) -> Iterator[Match]:
    owners, codes = fingerprints.owners, fingerprints.codes
    asking = np.flatnonzero(new[owners]).astype(np.int32)
    queries = codes if len(asking) == len(codes) else codes[asking]
    found = [np.empty(0, np.int64)]
    for rows, others, _ in near_codes(queries, codes, _LANDMARK_BITS, patience):
        low, high = np.minimum(asking[rows], others), np.maximum(asking[rows], others)
        found.append((low << 32 | high)[owners[low] != owners[high]])
        if len(found) > _BATCHES_HELD:
            found = [_distinct(found)]
    low, high = np.divmod(_distinct(found), 1 << 32)
    bits = differing_bits(codes[low], codes[high])
    shifts = fingerprints.places[low].astype(np.int32) - fingerprints.places[high]

    # Each pair of landmarks votes for where one image lies on the other.
    votes = np.column_stack([owners[low], owners[high], shifts])
    order = np.lexsort([bits, *votes.T[::-1]])
    starts = np.flatnonzero(np.diff(votes[order], axis=0, prepend=-1).any(1))
    counts, best = np.diff(starts, append=len(order)), order[starts]
    credible = (counts > 1) | (bits[best] <= _LONE_LANDMARK_BITS)
    offsets = {}
    for row in best[credible][np.argsort(counts[credible], kind="stable")]:
        offsets[int(votes[row, 0]), int(votes[row, 1])] = row  # the most votes come last
    for (first, second), row in sorted(offsets.items()):
        # The landmarks of a large scene lie in its overview.
        scales = sizes[[first, second]] / fingerprints.sizes[[first, second]]
        start = shifts[row] * scales[0]
        stop = start + fingerprints.sizes[second] * scales[0]
        yield from _overlap(first, second, "landmarks", start, stop, sizes)


def _distinct(batches: list[Integers]) -> Integers:
    """`np.unique`, whose hashing is many times slower than a sort on millions of values."""
    values = np.concatenate(batches)
    values.sort()
    return values.compress(np.diff(values, prepend=-1) != 0)


def _by_georeference(files: Sequence[ImageFile], sizes: Integers, new: Flags) -> Iterator[Match]:
    systems: defaultdict[str, dict[int, Floats]] = defaultdict(dict)
    for index, file in enumerate(files):
        if place := file.georeference:
            affine = np.reshape([*place.transform, 0, 0, 1], (3, 3))
            if np.linalg.det(affine):
                systems[place.crs][index] = affine
    for to_ground in systems.values():
        for first, second in _touching(to_ground, sizes, new):
            onto_first = np.linalg.solve(to_ground[first], to_ground[second])
            start, right, stop = (_corners(sizes[second]) @ onto_first.T)[:3, :2]
            # Tiles of one scene share its grid, so one lies on the other without a turn.
            if abs(right[1] - start[1]) < 1 and (start < stop).all():
                yield from _overlap(first, second, "georeference", start, stop, sizes)


def _touching(to_ground: dict[int, Floats], sizes: Integers, new: Flags) -> list[tuple[int, int]]:
    import shapely  # only georeferenced sources pay for the import

    images = np.array(list(to_ground))
    footprints = [shapely.Polygon((_corners(sizes[each]) @ to_ground[each].T)[:, :2]) for each in images]
    tree, pairs = shapely.STRtree(footprints), set()
    for row in np.flatnonzero(new[images]):
        others = tree.query(footprints[row])
        others = others[np.lexsort([others, np.abs(others - row)])][1 : _FOOTPRINTS_TRIED + 1]
        pairs |= {(int(images[min(row, other)]), int(images[max(row, other)])) for other in others}
    return sorted(pairs)


def _overlap(
    first: int, second: int, clue: Clue, start: Floats, stop: Floats, sizes: Integers
) -> list[Match]:
    """The match, if there is one, of a second image that covers `start` to `stop` in the first's pixels."""
    in_first = np.clip([start, stop], 0, sizes[first])
    in_second = (in_first - start) / (stop - start) * sizes[second]
    if min(np.diff(in_first, axis=0).min(), np.diff(in_second, axis=0).min()) < NARROWEST_MATCH:
        return []
    first_box, second_box = (
        tuple(np.rint(box).astype(int).ravel().tolist()) for box in (in_first, in_second)
    )
    return [Match(first, second, clue, 0, first_box, second_box)]


def _whole(size: Integers) -> Box:
    return 0, 0, int(size[0]), int(size[1])


def _corners(size: Integers) -> Integers:
    return np.array([[0, 0, 1], [size[0], 0, 1], [*size, 1], [0, size[1], 1]])
