import io
import struct
import subprocess
import sys
import zlib
from contextlib import suppress

import cv2
import numpy as np
import pytest
import rasterio
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from rasterio.control import GroundControlPoint

from rsar_builder.errors import ImageError
from rsar_builder.geometry.window import Window
from rsar_builder.images import raster
from rsar_builder.images.examine import examine
from rsar_builder.images.export import export_suffix, export_windows
from rsar_builder.images.limits import ImageLimitError
from rsar_builder.images.raster import longitude_latitude
from rsar_builder.images.scene import open_scene
from rsar_builder.images.stretch import apply_stretch, fit_stretch

pytestmark = pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")

SHIP = np.s_[100:110, 200:260]
# 500,000 m east in UTM zone 31 is the meridian of 3° east.
UTM = {"crs": "EPSG:32631", "transform": rasterio.Affine(10, 0, 499_000, 0, -10, 500)}


def echo(seed=0):
    """Complex speckle (300, 400), with a ship 26 dB above it."""
    values = np.random.default_rng(seed).normal(0, 100, (300, 400, 2)) @ [1, 1j]
    values[SHIP] *= 20
    return values


def write(path, bands, descriptions=None, **profile):
    bands = np.asarray(bands).reshape(-1, 300, 400)
    profile = {
        "driver": "GTiff",
        "dtype": bands.dtype,
        "count": len(bands),
        "height": 300,
        "width": 400,
    } | profile
    with rasterio.open(path, "w", **profile) as dataset:
        dataset.write(bands)
        if descriptions:
            dataset.descriptions = descriptions
    return path


AMPLITUDE = np.abs(echo())
DECIBELS = (20 * np.log10(AMPLITUDE) - 60).astype("f4")


@pytest.mark.parametrize(
    ("bands", "profile"),
    [
        (AMPLITUDE.round().astype("u2"), {}),
        (AMPLITUDE.round().astype("u2"), {"driver": "PNG"}),
        ((AMPLITUDE**2 * 1e-7).astype("f4"), {}),
        (DECIBELS, {}),
        (DECIBELS + 25, {}),
        ((DECIBELS * 100).astype("i2"), {}),
        (echo().astype("c8"), {}),
        (echo().round().astype("c8"), {"dtype": "complex_int16"}),
        (np.array([echo().real, echo().imag]).round().astype("i2"), {}),
        (
            np.array([DECIBELS, DECIBELS - 7, np.full_like(DECIBELS, 39)]),
            {"descriptions": ("VV", "Sigma0_VH", "angle")},
        ),
    ],
)
def test_every_form_of_one_scene_gives_the_same_picture(tmp_path, bands, profile):
    expected = examine(write(tmp_path / "amplitude.tif", AMPLITUDE)).grey
    grey = examine(write(tmp_path / "other.tif", bands, **profile)).grey
    assert np.abs(grey.astype(int) - expected).mean() < 0.5
    assert np.median(grey) == pytest.approx(0.18 * 255, abs=2)
    assert np.median(grey[SHIP]) > 170


IQ = np.array([echo().real, echo().imag])
POWER = (AMPLITUDE**2 * 1e-7).astype("f4")


@pytest.mark.parametrize(
    ("values", "fill", "nodata"),
    [
        (DECIBELS, -99, -99),
        *((DECIBELS, fill, None) for fill in (np.nan, 0, -9999, -3.4e38, -150, -999, -32767, 9999)),
        *((POWER, fill, None) for fill in (-1, -99, -32767, 65535)),
        (AMPLITUDE.astype("u2"), 65535, None),
        ((DECIBELS * 100).astype("i2"), 0, None),
        (IQ.round().astype("i2"), 0, None),
        (IQ.astype("f4"), -99_999, -99_999),
        (np.concatenate([IQ, IQ[::-1] * 0.3]).astype("f4"), np.nan, None),
    ],
)
def test_no_data_is_black_and_does_not_bend_the_stretch(tmp_path, values, fill, nodata):
    values = values.copy()
    values[..., :190] = fill
    grey = examine(write(tmp_path / "a.tif", values, nodata=nodata)).grey
    assert not grey[:, :190].any()
    assert np.median(grey[:, 190:]) == pytest.approx(0.18 * 255, abs=2)
    assert np.median(grey[SHIP]) > 170


def test_a_saturated_target_is_not_taken_for_no_data(tmp_path):
    values = AMPLITUDE.astype("u2")
    values[SHIP] = 65535
    assert (examine(write(tmp_path / "a.tif", values)).grey[SHIP] == 255).all()


@pytest.mark.parametrize(("top", "profile"), [(255, {"photometric": "MINISWHITE"}), (15, {"nbits": 4})])
def test_a_tiff_of_few_bits_or_with_white_at_zero_looks_as_in_a_viewer(tmp_path, top, profile):
    path = write(tmp_path / "a.tif", (AMPLITUDE % (top + 1)).astype("u1"), **profile)
    np.testing.assert_array_equal(examine(path).grey, Image.open(path).convert("L"))


@given(st.lists(st.floats(width=32), min_size=1, max_size=30))
def test_a_stretch_never_darkens_a_brighter_value(values):
    sample = np.array([values], "f4")
    stretch = fit_stretch(sample, None, (1,))
    ramp = np.geomspace(1e-6, 1e6, 50, dtype="f4")[None, None]
    assert (np.diff(apply_stretch(ramp, None, stretch).astype(int)) >= 0).all()


def test_published_rasters(real_data):
    folder = real_data / "samples" / "rasters"
    assert examine(folder / "really-a-png.tif").file.suffix == ".png"
    for name in "sentinel1-db-float32.tif", "sentinel1-float64.tif":
        seen = examine(folder / name)
        assert (seen.file.stretch.values, bool(seen.file.georeference)) == ("decibels", True)
        assert 35 < np.median(seen.grey) < 55 < 100 < np.quantile(seen.grey, 0.99) < 255


def test_reading_in_strips_is_reading_whole(tmp_path, monkeypatch):
    seen = examine(write(tmp_path / "a.tif", AMPLITUDE.astype("u2")))
    monkeypatch.setattr(raster, "_VALUES_AT_ONCE", 1000)
    with open_scene(seen.file) as scene:
        assert (scene.read(30, 20, 330, 220, (300, 200)) == seen.grey[20:220, 30:330]).all()
        expected = seen.grey.reshape(75, 4, 100, 4).mean((1, 3))
        np.testing.assert_allclose(scene.read(0, 0, 400, 300, (100, 75)), expected, atol=1.1)


@pytest.mark.parametrize("mode", ["L", "RGB", "RGBA", "P"])
@pytest.mark.parametrize("kind", ["TIFF", "PNG", "BMP"])
def test_eight_bit_images_are_not_stretched(tmp_path, mode, kind):
    image = Image.fromarray(np.random.default_rng(0).integers(0, 256, (30, 40, 3), np.uint8)).convert(mode)
    image.save(tmp_path / "a.jpg", kind)
    seen = examine(tmp_path / "a.jpg")
    assert (seen.file.stretch, seen.file.suffix) == (None, f".{kind[:3].lower()}")
    np.testing.assert_allclose(seen.grey, np.asarray(image.convert("L"), int), atol=1)


@pytest.mark.parametrize("native", [False, True])
def test_a_tile_keeps_its_values_and_its_place(tmp_path, native):
    seen = examine(write(tmp_path / "a.tif", DECIBELS, ("VV",), nodata=-99, **UTM))
    (encoded,) = export_windows(seen.file, [Window(100, 50, 64, 32)], native)
    assert export_suffix(seen.file, native) == ".tif"
    with rasterio.open(io.BytesIO(encoded)) as tile:
        assert (tile.read(1) == (DECIBELS if native else seen.grey)[50:82, 100:164]).all()
        assert (tile.xy(0, 0, offset="ul"), tile.crs.to_epsg()) == ((500_000, 0), 32631)
        assert (tile.nodata, tile.descriptions) == ((-99, ("VV",)) if native else (None, (None,)))
    np.testing.assert_allclose(longitude_latitude(seen.file.georeference, [100, 50]), [3, 0], atol=1e-9)


def test_control_points_follow_a_tile(tmp_path):
    points = [
        GroundControlPoint(y, x, 5 + x / 1e3 + (y / 1e3) ** 2, 50 - y / 1e3)
        for x in (0, 200, 400)
        for y in (0, 150, 300)
    ]
    file = examine(write(tmp_path / "a.tif", AMPLITUDE.astype("u2"), gcps=points, crs="EPSG:4326")).file
    first, second = export_windows(file, [Window(190, 100, 64, 64)] * 2, native=False)
    (tmp_path / "tile.tif").write_bytes(first)
    assert first == second
    place = longitude_latitude(examine(tmp_path / "tile.tif").file.georeference, [[10, 50]])
    np.testing.assert_allclose(place, [[5.2225, 49.85]], atol=1e-6)


def test_a_jpeg_may_lack_its_end_marker_but_not_its_rows(tmp_path):
    encoded = cv2.imencode(".jpg", AMPLITUDE.clip(0, 255).astype("u1"))[1].tobytes()
    for name, content in ("whole", encoded), ("unmarked", encoded[:-2]), ("cut", encoded[:-500]):
        (tmp_path / name).write_bytes(content)
    assert (examine(tmp_path / "unmarked").grey == examine(tmp_path / "whole").grey).all()
    with pytest.raises(ImageError, match="cut short"):
        examine(tmp_path / "cut")


def test_an_image_turned_by_its_tag_is_not_guessed_at(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.new("L", (40, 30)).save(tmp_path / "a.jpg", exif=exif)
    with pytest.raises(ImageError, match="EXIF"):
        examine(tmp_path / "a.jpg")


def test_a_cut_tiff_and_a_file_that_points_at_others_are_refused(tmp_path):
    path = write(tmp_path / "a.tif", AMPLITUDE)
    path.write_bytes(path.read_bytes()[:500_000])
    with pytest.raises(ImageError, match="cannot be decoded"):
        examine(path)
    path.write_text('<VRTDataset rasterXSize="1" rasterYSize="1"><VRTRasterBand band="1"/></VRTDataset>')
    with pytest.raises(ImageError, match="not a JPEG"):
        examine(path)


@given(
    st.sampled_from([".jpg", ".png", ".bmp", ".tif"]), st.integers(2, 200), st.binary(min_size=1, max_size=4)
)
def test_a_damaged_header_is_an_image_error_and_never_a_crash(tmp_path, suffix, place, junk):
    encoded = cv2.imencode(suffix, np.eye(8, dtype=np.uint8))[1].tobytes()
    (tmp_path / "a").write_bytes(encoded[:place] + junk + encoded[place + len(junk) :])
    with suppress(ImageError):
        assert examine(tmp_path / "a").grey.dtype == np.uint8


def png_header(side):
    chunks = [
        b"IHDR" + struct.pack(">2I5B", side, side, 8, 0, 0, 0, 0),
        b"IDAT" + zlib.compress(bytes(999)),
        b"IEND",
    ]
    framed = [
        struct.pack(">I", len(each) - 4) + each + struct.pack(">I", zlib.crc32(each)) for each in chunks
    ]
    return b"\x89PNG\r\n\x1a\n" + b"".join(framed)


@pytest.mark.parametrize(("side", "cause"), [(20_000, "decompression bomb"), (65_000, "past the limit")])
def test_absurd_sizes_are_refused_from_the_header(tmp_path, side, cause):
    (tmp_path / "a.png").write_bytes(png_header(side))
    sparse = {
        "count": 1,
        "dtype": "uint16",
        "tiled": True,
        "blockxsize": 4096,
        "blockysize": 4096,
        "sparse_ok": True,
    }
    rasterio.open(tmp_path / "a.tif", "w", width=side, height=side, **sparse).close()
    jpeg = cv2.imencode(".jpg", np.zeros((8, 8), np.uint8))[1].tobytes()
    (tmp_path / "a.jpg").write_bytes(
        jpeg.replace(b"\x08\0\x08\0\x08", b"\x08" + struct.pack(">2H", side, side))
    )
    for name in "a.png", "a.tif", "a.jpg":
        with pytest.raises(ImageLimitError, match=cause):
            examine(tmp_path / name)


def test_ordinary_images_need_no_heavy_library():
    heavy = {"rasterio", "shapely", "pydantic"}
    code = f"import sys, rsar_builder.images.crop; sys.exit(bool({heavy} & set(sys.modules)))"
    subprocess.run([sys.executable, "-c", code], check=True)
