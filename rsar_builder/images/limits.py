"""The largest images that are read. Each limit is checked on the header, before any pixel is decoded."""

from rsar_builder.errors import ImageError
from rsar_builder.images.info import WHOLE_PIXELS

MOST_SIDE = 200_000
MOST_TIFF_PIXELS = 4_000_000_000  # a Sentinel-1 scene has 430 million
MOST_OTHER_PIXELS = 600_000_000
# For large images only. Speckle hardly compresses; a blank JPEG reaches 256 and a blank TIFF 1,000.
MOST_TIFF_PIXELS_PER_BYTE = 2_000
MOST_OTHER_PIXELS_PER_BYTE = 200
MOST_BANDS = 16
MOST_BLOCK_BYTES = 2**28


class ImageLimitError(ImageError):
    """An image is past a limit."""


def check_size(width: int, height: int, suffix: str, file_bytes: int) -> None:
    pixels, tiff = width * height, suffix == ".tif"
    most = MOST_TIFF_PIXELS if tiff else MOST_OTHER_PIXELS
    if pixels > most or max(width, height) > MOST_SIDE:
        raise ImageLimitError(
            f"{width:,} × {height:,} pixels is past the limit of {most:,} pixels and {MOST_SIDE:,} a side. "
            "Cut it into smaller GeoTIFFs."
        )
    per_byte = MOST_TIFF_PIXELS_PER_BYTE if tiff else MOST_OTHER_PIXELS_PER_BYTE
    if pixels > max(WHOLE_PIXELS, per_byte * file_bytes):
        raise ImageLimitError(
            f"{width:,} × {height:,} pixels in {file_bytes:,} bytes is a decompression bomb: the limit is "
            f"{per_byte:,} pixels a byte. If it is a real scene, save it as an uncompressed TIFF."
        )


def check_layout(bands: int, block_bytes: int) -> None:
    if bands > MOST_BANDS:
        raise ImageLimitError(
            f"{bands:,} bands is past the limit of {MOST_BANDS}. Keep the polarisations only."
        )
    if block_bytes > MOST_BLOCK_BYTES:
        raise ImageLimitError(
            f"It is stored in blocks of {block_bytes:,} bytes, past the limit of {MOST_BLOCK_BYTES:,}. "
            "Save it in tiles: gdal_translate -co TILED=YES."
        )
