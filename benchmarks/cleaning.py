"""Plants altered copies in a real dataset, and compares who finds them, who loses images, and how fast."""

import argparse
import io
import json
import tempfile
from collections import defaultdict
from pathlib import Path

import numpy as np
from PIL import Image
from scipy.cluster.hierarchy import DisjointSet

from benchmarks.measure import measure, measure_rsar, print_markdown
from rsar_builder.workspace import Workspace
from rsar_builder.workspace.findings import read_findings
from rsar_builder.workspace.inventory import read_images

TURNS = list(Image.Transpose)
FILTERS = [Image.Resampling[name] for name in ("NEAREST", "BILINEAR", "BICUBIC", "LANCZOS")]
ALTERATIONS = ("re-encoded", "resized", "flipped or turned", "all three")
PEERS = {
    "imagehash, 64-bit pHash": ("imagehash", 8, 1),
    "imagehash, 256-bit pHash in 8 orientations": ("imagehash", 16, 8),
    "CleanVision": ("cleanvision",),
}


def distinct_images(folder):
    """The folder's images less the copies that it already has: the same size, within 2 grey levels."""
    by_size = defaultdict(list)
    for path in sorted(folder.glob("*.jpg")):
        pixels = np.asarray(Image.open(path).convert("L"))
        sample = pixels[::4, ::4].astype(np.int16)
        if all(np.percentile(np.abs(sample - other), 99) > 2 for other in by_size[pixels.shape]):
            by_size[pixels.shape].append(sample)
            yield path


def alter(path, alteration, random):
    image = Image.open(path)
    if alteration in ("resized", "all three"):
        size = np.multiply(image.size, 2 ** random.uniform(-1, 1)).astype(int)
        image = image.resize(tuple(size), FILTERS[random.integers(len(FILTERS))])
    if alteration in ("flipped or turned", "all three"):
        image = image.transpose(TURNS[random.integers(len(TURNS))])
    quality = int(random.integers(30, 90)) if alteration in ("re-encoded", "all three") else 90
    encoded = io.BytesIO()
    image.save(encoded, "JPEG", quality=quality)
    return encoded.getvalue()


def plant(images, folder, copies, seed):
    """Writes a YOLO source without boxes. Returns each stem's original, and each copy's alteration."""
    (folder / "images").mkdir(parents=True)
    (folder / "labels").mkdir()
    paths, random = list(distinct_images(images)), np.random.default_rng(seed)
    originals, alterations = {path.stem: path.stem for path in paths}, {}
    for path in paths:
        (folder / "images" / path.name).write_bytes(path.read_bytes())
    for number, index in enumerate(random.choice(len(paths), copies, replace=False)):
        stem = f"planted{number}"
        originals[stem], alterations[stem] = paths[index].stem, ALTERATIONS[number % len(ALTERATIONS)]
        (folder / "images" / f"{stem}.jpg").write_bytes(alter(paths[index], alterations[stem], random))
    for stem in originals:
        (folder / "labels" / f"{stem}.txt").write_text("0 0.5 0.5 1 1\n" * (stem == paths[0].stem))
    return originals, alterations


def score(pairs, originals, alterations):
    """Copies found, by alteration; and distinct images lost if one image of each group is kept."""
    groups = DisjointSet(originals)
    for pair in pairs:
        groups.merge(*pair)
    found = [
        sum(groups.connected(stem, originals[stem]) for stem, made in alterations.items() if made == kind)
        for kind in ALTERATIONS
    ]
    return found, sum(len({originals[stem] for stem in group}) - 1 for group in groups.subsets())


def by_rsar(source, root):
    ingesting, cleaning = measure_rsar("ingest", source, "-w", root), measure_rsar("clean", "-w", root)
    with Workspace(root) as workspace:
        images = read_images(workspace, with_dropped=True)
        dropped = [each for each in read_findings(workspace) if each.action == "dropped"]
    assert {each.kind for each in dropped} == {"copy"}
    pairs = [(images[each.image_id].stem, images[each.other_id].stem) for each in dropped]
    return pairs, [ingesting, cleaning]


def times(costs):
    return (
        " + ".join(f"{getattr(cost, clock):.1f}" for cost in costs) for clock in ("seconds", "cpu_seconds")
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("images", type=Path, help="a folder of JPEGs, such as SSDD's")
    parser.add_argument("--peers", type=Path, help="a Python that has imagehash and cleanvision")
    parser.add_argument("--copies", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    rows = []
    with tempfile.TemporaryDirectory() as scratch:
        source = Path(scratch) / "source"
        truth = plant(arguments.images, source, arguments.copies, arguments.seed)
        pairs, costs = by_rsar(source, Path(scratch) / "workspace")
        rows.append(("`rsar ingest` + `rsar clean`", *score(pairs, *truth), *times(costs)))
        for name, (peer, *numbers) in PEERS.items() if arguments.peers else ():
            script = Path(__file__).with_name("cleaning_peers.py")
            cost = measure(arguments.peers, script, peer, source / "images", *numbers)
            scores = [score(pairs, *truth) for pairs in json.loads(cost.stdout).values()]
            # The peer is given the threshold that the truth shows to be best: fewest losses, then most found.
            best = min(scores, key=lambda each: (each[1], -sum(each[0])))
            rows.append((name, *best, *times([cost])))
    print(f"{len(truth[0]) - arguments.copies:,} distinct images and {arguments.copies} copies\n")
    print_markdown(
        ["tool", "copies found", *ALTERATIONS, "distinct images lost", "seconds", "CPU seconds"],
        [(name, sum(found), *found, *rest) for name, found, *rest in rows],
    )


if __name__ == "__main__":
    main()
