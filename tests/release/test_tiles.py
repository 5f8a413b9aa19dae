import json
from pathlib import Path

import cv2
import numpy as np
import pytest
import rasterio
import rasterio.warp
import shapely
from hypothesis import given
from hypothesis import strategies as st

from rsar_builder.clean import clean
from rsar_builder.config.release import Release
from rsar_builder.geometry.boxes import corners, envelope, normalise
from rsar_builder.images.info import ImageFile, Stretch
from rsar_builder.ingest import ingest
from rsar_builder.release import open_release, release
from rsar_builder.release.tiles import sightings, tile_windows
from rsar_builder.release.verification import verify

SMALL_TILES = {"tile": 100, "overlap": 20, "tile_above": 100}
# Tiles start at x = 0, 80 and 150. These are whole in one, whole in two, cut in one, and over the edge.
SHIPS = [("ship", x, 40, length, 6, 0) for x, length in [(30, 20), (90, 12), (105, 30), (245, 20)]]


def scene(width, height, stretch=None):
    return ImageFile(Path("scene.tif"), width, height, ".tif", stretch)


@pytest.fixture
def tiled(empty):
    empty.configure("release", **SMALL_TILES)
    empty.add("sar", {"scene.tif": ("val", (250, 80), SHIPS)})
    return empty


def test_by_default_rasters_are_tiled_sooner_than_ordinary_images():
    assert tile_windows(scene(3000, 3000), Release()) == []
    assert len(tile_windows(scene(3000, 3000, Stretch(0, 1)), Release())) == 16
    assert len(tile_windows(scene(4097, 500), Release())) == 5


@given(st.integers(101, 700), st.integers(1, 700), st.integers(0, 80))
def test_tiles_cover_the_scene_and_overlap_by_at_least_the_setting(width, height, overlap):
    windows = tile_windows(scene(width, height), Release(tile=100, overlap=overlap, tile_above=0))
    assert shapely.union_all([shapely.box(*each.bounds) for each in windows]).equals(
        shapely.box(0, 0, width, height)
    )
    assert len(set(windows)) == len(windows)
    assert np.diff(sorted({each.x for each in windows})).max() <= 100 - overlap


@given(
    st.lists(
        st.tuples(
            st.floats(-9, 309), st.floats(-9, 259), st.floats(1, 400), st.floats(1, 60), st.floats(-2, 2)
        ),
        max_size=6,
    ),
    st.floats(0, 1),
)
def test_no_object_is_lost_and_one_within_the_overlap_is_whole_somewhere(rows, least_visible):
    boxes = normalise(rows)
    seen = sightings(tile_windows(scene(300, 250), Release(**SMALL_TILES)), boxes, least_visible)
    assert set(seen.row) == set(range(len(boxes)))
    small = (envelope(boxes)[:, 2:] - envelope(boxes)[:, :2]).max(1, initial=0) <= 20
    assert set(np.flatnonzero(small)) <= set(seen.row[~seen.cut])


def test_an_object_is_in_every_tile_that_shows_it_and_difficult_where_cut(tiled):
    opened = open_release(release(tiled.workspace).path)
    assert opened.objects()[["image", "cx", "w", "difficult"]].to_numpy().tolist() == [
        ["scene__0_0", 30, 20, False],
        ["scene__0_0", 90, 12, False],
        ["scene__0_0", 105, 30, True],
        ["scene__80_0", 10, 12, False],
        ["scene__80_0", 25, 30, False],
        ["scene__150_0", 95, 20, False],
    ]
    assert list(opened.manifest.splits) == ["val"]
    assert (opened.manifest.sources[0].images.released, opened.manifest.sources[0].boxes.released) == (1, 4)
    assert verify(opened.path).ok


def test_a_sliver_is_not_listed(tiled):
    tiled.configure("release", least_visible=0.4)
    assert not open_release(release(tiled.workspace).path).objects()["cut"].any()


def test_tiles_share_one_stretch_and_keep_their_place_on_the_map(tiled):
    folder = release(tiled.workspace).path / "val" / "images"
    with rasterio.open(folder / "scene__0_0.tif") as left, rasterio.open(folder / "scene__80_0.tif") as right:
        assert (right.dtypes, right.crs.to_epsg()) == (("uint8",), 32633)
        assert tuple(right.bounds) == (500_800, 3_999_200, 501_800, 4_000_000)
        assert np.array_equal(left.read(1)[:, 80:], right.read(1)[:, :20])
        assert right.read(1).std() > 20


def test_native_depth_keeps_the_sources_values(tiled, tmp_path):
    tiled.configure("release", native_depth=True)
    tiled.add("small", {"small.tif": ("test", (64, 64), SHIPS[:1])})
    opened = open_release(release(tiled.workspace).path)
    with rasterio.open(tmp_path / "sar/val/scene.tif") as source:
        assert np.array_equal(opened.dataset("val")[2]["image"], source.read()[..., 150:])
    assert (opened.path / "test/images/small.tif").read_bytes() == (
        tmp_path / "small/test/small.tif"
    ).read_bytes()
    assert verify(opened.path).ok


def test_an_ordinary_scenes_tiles_hold_its_pixels_under_names_that_are_free(empty, tmp_path):
    empty.configure("release", **SMALL_TILES)
    empty.add("one", {"a.png": ("train", (180, 80), SHIPS[:1]), "a__80_0.png": ("train", (64, 64), [])})
    tile = cv2.imread(release(empty.workspace).path / "train/images/a__80_0_.png")
    assert np.array_equal(tile, cv2.imread(tmp_path / "one/train/a.png")[:, 80:])


def test_geojson_has_each_object_once_in_degrees(tiled):
    tiled.add("plain", {"plain.png": ("train", (64, 64), SHIPS[:1])})
    folder = release(tiled.workspace, formats=["geojson"]).path
    features = json.loads((folder / "objects.geojson").read_text())["features"]
    assert len(features) == len(SHIPS)
    for feature, expected in zip(features, corners(tiled.truth["scene"][1]), strict=True):
        outline = shapely.geometry.shape(feature["geometry"]).exterior
        east, north = np.array(rasterio.warp.transform("EPSG:4326", "EPSG:32633", *outline.xy))
        pixels = shapely.multipoints(np.column_stack([east - 500_000, 4_000_000 - north]) / 10)
        assert pixels.hausdorff_distance(shapely.multipoints(expected)) < 0.01
        assert outline.is_ccw
        assert not feature["properties"]["difficult"]


@pytest.mark.parametrize("crs", ['LOCAL_CS["site",UNIT["metre",1]]', "EPSG:4326"])
def test_geojson_names_an_image_with_no_place_on_earth_and_holds_the_rest(tiled, crs, capsys):
    folder = tiled.add("site", {"yard.tif": ("train", (64, 64), SHIPS[:1])})
    with rasterio.open(folder / "train/yard.tif", "r+") as yard:
        yard.crs = crs
    ingest(tiled.workspace)
    clean(tiled.workspace)
    written = release(tiled.workspace, formats=["geojson"]).path / "objects.geojson"
    assert len(json.loads(written.read_text())["features"]) == len(SHIPS)
    assert "left out of objects.geojson: 1, such as yard" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("profile", "copied"),
    [
        ({"compress": "lzw"}, True),
        ({"compress": "zstd"}, False),
        ({"compress": "lerc"}, False),
        ({"nbits": 4}, False),
    ],
)
def test_opencv_reads_every_released_tiff_and_a_plain_one_is_copied(empty, profile, copied):
    path = empty.add("coast", {"bay.tif": ("train", (64, 64), SHIPS[:1])}) / "train/bay.tif"
    with rasterio.open(path) as deep:
        values, profile = (deep.read() // 600).clip(0, 15), deep.profile | profile | {"dtype": "uint8"}
    with rasterio.open(path, "w", **profile) as shallow:
        shallow.write(values.astype("u1"))
    ingest(empty.workspace)
    clean(empty.workspace)
    empty.label()
    (released,) = release(empty.workspace).path.glob("train/images/*")
    assert (released.read_bytes() == path.read_bytes()) == copied
    grey = cv2.imread(released, cv2.IMREAD_GRAYSCALE)
    np.testing.assert_array_equal(grey, values[0] * (17 if "nbits" in profile else 1))
