"""Leaks between the splits of any list of images, with no workspace."""

from collections.abc import Iterable, Sequence

import numpy as np

from rsar_builder.duplicates.fingerprints import Fingerprints, fingerprint_file
from rsar_builder.duplicates.matches import Match
from rsar_builder.duplicates.pixels import Scenes
from rsar_builder.duplicates.search import find_candidates
from rsar_builder.images.info import ImageFile
from rsar_builder.images.parallel import map_ahead
from rsar_builder.progress import track


def find_leaks(
    files: Sequence[ImageFile], splits: Sequence[str], fingerprints: Iterable[bytes] | None = None
) -> list[Match]:
    """Pairs of `files` in different `splits` that are copies or overlap, each confirmed on the pixels."""
    if fingerprints is None:
        fingerprints = track(map_ahead(fingerprint_file, files), "Fingerprinting", len(files))
    candidates = find_candidates(
        files, Fingerprints.parse(fingerprints), np.ones(len(files), bool), patience=2
    )
    across = [match for match in candidates if splits[match.first] != splits[match.second]]
    across.sort(key=lambda match: (match.first, match.second, match.kind))
    scenes = Scenes()
    verdicts = map_ahead(lambda match: scenes.confirm(match, files[match.first], files[match.second]), across)
    leaks: dict[tuple[int, int], Match] = {}
    for match, confirmed in zip(across, track(verdicts, "Comparing pixels", len(across)), strict=True):
        if confirmed:
            leaks.setdefault((match.first, match.second), match)
    return list(leaks.values())
