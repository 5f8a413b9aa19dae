from collections import Counter

import numpy as np
import pytest
import rasterio
from affine import Affine

from rsar_builder.clean import clean, overrule
from rsar_builder.duplicates import find_leaks
from rsar_builder.ingest import ingest_path
from rsar_builder.workspace.findings import pin_splits
from rsar_builder.workspace.inventory import read_images

SHIP = (100, 30, 140, 42)


def add_strip(bench, seed, splits, name="t"):
    """Tiles of one scene from left to right, each sharing 96 of its 256 columns with the next."""
    lefts = range(0, 160 * len(splits), 160)
    scene = bench.sea(seed, [(left + 100, 30, left + 140, 42) for left in lefts], lefts[-1] + 256)
    for number, (left, split) in enumerate(zip(lefts, splits, strict=True)):
        if split != "absent":
            bench.add(f"{name}{number}.jpg", scene[:, left : left + 256], [SHIP], split)


def add_scenes(bench):
    for seed in range(20):
        add_strip(bench, seed, [None] * 3, f"s{seed}_")


def test_the_lower_side_of_a_leak_is_dropped_and_no_more(bench):
    add_strip(bench, 0, ["train", "train", "test", "val", "train"])
    assert bench.run() == {"overlap:t1": "dropped", "overlap:t3": "dropped"}
    assert bench.result.findings[0].reason == "t1 (train) shares 38% of its pixels with t2 (test)."
    assert bench.splits() == {"t0": "train", "t2": "test", "t4": "train"}


def test_what_overlaps_a_dropped_copy_leaks_into_the_kept_image(bench):
    add_strip(bench, 0, ["train", "train"])
    bench.add("flipped", bench.sea(0, [SHIP, (260, 30, 300, 42)], 416)[::-1, :256], [], "test")
    assert bench.run() == {"copy:t0": "dropped", "overlap:t1": "dropped"}


def test_assigned_splits_are_regrouped_with_no_loss_and_keep_their_sizes(bench):
    add_scenes(bench)
    bench.ingest()
    before = Counter(bench.splits().values())
    assert set(bench.run().values()) == {"moved"}
    splits = bench.splits()
    assert len(splits) == 60
    assert all(splits[f"s{seed}_0"] == splits[f"s{seed}_1"] == splits[f"s{seed}_2"] for seed in range(20))
    assert all(abs(count - before[split]) <= 3 for split, count in Counter(splits.values()).items())


@pytest.mark.parametrize("split", ["train", "val", "test"])
def test_unsplit_tiles_join_the_official_tile_that_they_overlap(bench, split):
    add_strip(bench, 0, [split, None, None])
    bench.run()
    assert bench.splits() == dict.fromkeys(["t0", "t1", "t2"], split)


def test_an_unsplit_tile_between_two_official_splits_is_the_one_dropped(bench):
    add_strip(bench, 0, ["train", None, "test"])
    assert bench.run() == {"overlap:t1": "dropped"}
    assert bench.splits() == {"t0": "train", "t2": "test"}


def test_released_images_keep_their_splits_when_new_tiles_join_them(bench):
    for seed in range(15):
        add_strip(bench, seed, [None, None, "absent", None], f"s{seed}_")
    moves = bench.run()
    released = bench.splits()
    pin_splits(bench.workspace)
    for seed in range(15):
        add_strip(bench, seed, [None] * 4, f"s{seed}_")
    assert moves.items() <= bench.run().items()
    splits = bench.splits()
    assert released.items() <= splits.items()
    bridging = [seed for seed in range(15) if released[f"s{seed}_1"] != released[f"s{seed}_3"]]
    assert bridging
    assert [seed for seed in range(15) if f"s{seed}_2" not in splits] == bridging


def test_overruling_a_move_puts_the_image_back_and_drops_nothing(bench):
    add_scenes(bench)
    bench.ingest()
    assigned = bench.splits()
    key = next(iter(bench.run()))
    overrule(bench.workspace, [key])
    assert "dropped" not in bench.run().values()
    stem = key.removeprefix("overlap:")
    assert bench.splits()[stem] == assigned[stem]


@pytest.mark.parametrize("suffix", [".png", ".jpg"])
@pytest.mark.parametrize(("fill", "slant"), [(0, 0), (0, 0.3), (114, 0), (255, 0), (255, 0.3)])
def test_a_no_data_margin_alone_makes_no_overlap_and_hides_none(bench, fill, slant, suffix):
    rows, columns = np.indices((256, 256))
    for number in range(48):
        pixels = bench.sea(number, width=256, height=256)
        pixels[columns + slant * rows < (128, 200, 232, 246)[number // 2 % 4]] = fill
        bench.add(f"{number}{suffix}", pixels, split=("train", "test")[number % 2])
    scene = bench.sea(99, [(200, 30, 240, 42)], 384, 256)
    scene[200:] = fill
    bench.add(f"west{suffix}", scene[:, :256], [(200, 30, 240, 42)], "test")
    bench.add(f"east{suffix}", scene[:, 128:], [(72, 30, 112, 42)], "train")
    assert bench.run() == {"overlap:east": "dropped"}


def add_geotiff(bench, name, pixels, left, split):
    profile = {"width": pixels.shape[1], "height": pixels.shape[0], "count": 1, "dtype": "uint8"}
    place = {"crs": "EPSG:32631", "transform": Affine(10, 0, 500_000 + 10 * left, 0, -10, 5_000_000)}
    with rasterio.open(bench.path(f"{name}.tif", split), "w", "GTiff", **profile, **place) as raster:
        raster.write(pixels, 1)
    bench.add(f"{name}.tif", None, [SHIP], split)


def test_georeferences_find_an_overlap_too_thin_for_landmarks_and_spare_another_date(bench):
    scene = bench.sea(0, [SHIP, (336, 30, 376, 42)], 492)
    add_geotiff(bench, "west", scene[:, :256], 0, "test")
    add_geotiff(bench, "east", scene[:, 236:], 236, "train")
    add_geotiff(bench, "later", bench.sea(1, [SHIP]), 0, "train")
    add_geotiff(bench, "beside", bench.sea(2, [SHIP]), -256, "train")
    assert bench.run() == {"overlap:east": "dropped", "same_ground:later": "reported"}


def test_hrsid_overlaps_are_those_that_its_names_give(real_data, workspace):
    ingest_path(workspace, real_data / "hrsid" / "envelopes.json", real_data / "hrsid" / "images")
    images = [image for image in read_images(workspace).values() if image.stem.count("_") == 4]
    places = [[int(part) for part in image.stem[1:].split("_")] for image in images]
    named = {
        (i, j)
        for j, b in enumerate(places)
        for i, a in enumerate(places[:j])
        if a[0] == b[0] and min(a[2], b[2]) > max(a[1], b[1]) and min(a[4], b[4]) > max(a[3], b[3])
    }
    leaks = find_leaks([image.file for image in images], [image.stem for image in images])
    assert {(leak.first, leak.second) for leak in leaks} == named
    assert len(named) == 10
    assert clean(workspace).dropped_boxes == 0
