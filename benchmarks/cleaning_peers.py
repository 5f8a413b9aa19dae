"""Runs a peer's copy search on a folder of JPEGs, and prints the pairs of stems that it finds as JSON.

`benchmarks.cleaning` starts this file in the peers' own environment, so it imports nothing of ours.
"""

import contextlib
import io
import json
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path


def by_imagehash(folder, size, orientations):
    """For each threshold, the pairs whose perceptual hashes differ in no more bits, in any orientation."""
    import imagehash
    import numpy as np
    from PIL import Image

    def hashes(path):
        # Turning the thumbnail that phash would make anyway spares seven resizes.
        small = Image.open(path).convert("L").resize((4 * size, 4 * size), Image.Resampling.LANCZOS)
        views = [small, *(small.transpose(turn) for turn in Image.Transpose)][:orientations]
        return [imagehash.phash(view, size).hash.ravel() for view in views]

    paths = sorted(folder.iterdir())
    with ThreadPoolExecutor() as pool:
        signs = np.array(list(pool.map(hashes, paths)), np.float32) * 2 - 1
    bits = (size**2 - (signs @ signs[:, 0].T).max(1)) / 2
    return {
        limit: [(paths[a].stem, paths[b].stem) for a, b in np.argwhere(bits <= limit) if a != b]
        for limit in range(0, size**2 // 4, 2)
    }


def by_cleanvision(folder):
    from cleanvision import Imagelab

    kinds = "exact_duplicates", "near_duplicates"
    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
        lab = Imagelab(data_path=str(folder), verbose=False)
        lab.find_issues({kind: {} for kind in kinds}, verbose=False)
    groups = [[Path(name).stem for name in group] for kind in kinds for group in lab.info[kind]["sets"]]
    return {0: [(group[0], stem) for group in groups for stem in group[1:]]}


if __name__ == "__main__":
    peer, folder, *numbers = sys.argv[1:]
    search = {"imagehash": by_imagehash, "cleanvision": by_cleanvision}[peer]
    print(json.dumps(search(Path(folder), *map(int, numbers))))
