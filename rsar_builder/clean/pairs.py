"""The pairs of images that may show the same pixels. Their pixels are compared only when it matters."""

from collections.abc import Iterator, Mapping, Sequence
from typing import get_args

import numpy as np

from rsar_builder.duplicates.fingerprints import FORMAT, Fingerprints, fingerprint_file
from rsar_builder.duplicates.matches import Clue, Match
from rsar_builder.duplicates.pixels import Scenes
from rsar_builder.duplicates.search import find_candidates
from rsar_builder.images.parallel import map_ahead
from rsar_builder.progress import track
from rsar_builder.workspace import Workspace
from rsar_builder.workspace.findings import store_fingerprints
from rsar_builder.workspace.inventory import Image
from rsar_builder.workspace.matches import (
    read_fingerprints,
    read_matches,
    read_unsearched,
    store_search,
    store_verdicts,
)

_CLUES: tuple[Clue, ...] = get_args(Clue)
_UNKNOWN = -1
# More than `find_leaks` has. That searches what is left after cleaning, where fewer images are in the way.
_PATIENCE = 5


def search_new_images(workspace: Workspace, images: Mapping[int, Image]) -> None:
    """Looks for each new or changed image among all the others, and stores the likely pairs."""
    unsearched = read_unsearched(workspace, FORMAT)
    if not unsearched:
        store_search(workspace, [], [])
        return
    lacking = [key for key, usable in unsearched.items() if not usable]
    made = map_ahead(fingerprint_file, (images[key].file for key in lacking))
    store_fingerprints(workspace, zip(lacking, track(made, "Fingerprinting", len(lacking)), strict=True))

    # One image stands for its exact copies: one that has been searched, if there is any.
    by_content = {
        image.sha256: image for image in sorted(images.values(), key=lambda each: each.id not in unsearched)
    }
    distinct = list(by_content.values())
    fingerprints = Fingerprints.parse(read_fingerprints(workspace, (image.id for image in distinct)))
    new = np.array([image.id in unsearched for image in distinct])
    matches = find_candidates([image.file for image in distinct], fingerprints, new, _PATIENCE)
    plain = dict(zip(by_content, fingerprints.plain.tolist(), strict=True))
    store_search(
        workspace,
        ((key, plain[images[key].sha256]) for key in unsearched),
        (
            (
                distinct[m.first].sha256,
                distinct[m.second].sha256,
                m.clue,
                m.orientation,
                *m.first_box,
                *m.second_box,
            )
            for m in matches
        ),
    )


class Pairs:
    """The stored pairs, numbered from 0. Each end is the id of the first image with that content."""

    def __init__(self, workspace: Workspace, images: Mapping[int, Image], scenes: Scenes) -> None:
        self._images, self._scenes = images, scenes
        self.first_with = {image.sha256: image.id for image in reversed(list(images.values()))}
        rows = (
            (key, self.first_with[first], self.first_with[second], _CLUES.index(clue), *numbers, verdict)
            for key, first, second, clue, *numbers, confirmed in read_matches(workspace)
            for verdict in [_UNKNOWN if confirmed is None else confirmed]
        )
        self._table = np.fromiter(rows, np.dtype((np.int64, 14)))
        self._verdicts = self._table[:, -1].copy()

    def ends(self, *clues: Clue) -> Iterator[tuple[int, int, int]]:
        """The number and the two images of each pair that one of `clues` suggested."""
        numbers = np.flatnonzero(np.isin(self._table[:, 3], [_CLUES.index(clue) for clue in clues]))
        return zip(numbers.tolist(), *self._table[numbers, 1:3].T.tolist(), strict=True)

    def match(self, number: int) -> Match:
        _, first, second, clue, orientation, *boxes, _ = self._table[number].tolist()
        return Match(first, second, _CLUES[clue], orientation, tuple(boxes[:4]), tuple(boxes[4:]))

    def is_compared(self, number: int) -> bool:
        return bool(self._verdicts[number] != _UNKNOWN)

    def is_confirmed(self, number: int) -> bool:
        if not self.is_compared(number):
            match = self.match(number)
            files = self._images[match.first].file, self._images[match.second].file
            self._verdicts[number] = self._scenes.confirm(match, *files)
        return bool(self._verdicts[number])

    def confirmed_among(self, numbers: Sequence[int]) -> list[int]:
        """Compares the pairs on every core."""
        verdicts = track(map_ahead(self.is_confirmed, numbers), "Comparing pixels", len(numbers))
        return [number for number, confirmed in zip(numbers, verdicts, strict=True) if confirmed]

    def store(self, workspace: Workspace) -> None:
        fresh = self._verdicts != self._table[:, -1]
        store_verdicts(
            workspace, zip(self._verdicts[fresh].tolist(), self._table[fresh, 0].tolist(), strict=True)
        )
