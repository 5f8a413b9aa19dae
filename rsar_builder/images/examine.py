"""A first look at an image file: what it is, whatever it is called, and that all of it decodes."""

import hashlib
import io
import os
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from PIL import BmpImagePlugin, ExifTags, Image, JpegImagePlugin, PngImagePlugin

from rsar_builder.errors import ImageError
from rsar_builder.files import hash_file
from rsar_builder.images.info import ImageFile
from rsar_builder.images.limits import check_size
from rsar_builder.images.scene import DecodedScene, Pixels, decode, open_scene, overview

warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)  # `limits` judges that

_SIGNATURES = {
    b"\xff\xd8\xff": ".jpg",
    b"\x89PNG": ".png",
    b"BM": ".bmp",
    **dict.fromkeys([b"II*\0", b"MM\0*", b"II+\0", b"MM\0+"], ".tif"),
}
# These read the header only.
_HEADERS: dict[str, Callable[[io.BytesIO], Image.Image]] = {
    ".jpg": JpegImagePlugin.JpegImageFile,
    ".png": PngImagePlugin.PngImageFile,
    ".bmp": BmpImagePlugin.BmpImageFile,
}
_BYTES_AT_ONCE = 2**25
_PNG_DEPTH_BYTE = 24


@dataclass(frozen=True)
class Examined:
    file: ImageFile
    sha256: str
    grey: Pixels
    """The whole image, or an overview of a large one."""


def examine(path: Path) -> Examined:
    """Reads, hashes and decodes an ordinary image once each. Raises `ImageError` if it cannot be used."""
    with path.open("rb") as stream:
        file_bytes = os.fstat(stream.fileno()).st_size
        start = stream.read(min(file_bytes, _BYTES_AT_ONCE))
    suffix = next((suffix for signature, suffix in _SIGNATURES.items() if start.startswith(signature)), None)
    if suffix is None:
        raise ImageError("It is not a JPEG, PNG, BMP or TIFF image." if start else "The file is empty.")
    is_whole = len(start) == file_bytes
    if suffix != ".tif" and (size := _size(start, suffix)):
        file = ImageFile(path, *size, suffix)
        check_size(file.width, file.height, suffix, file_bytes)
        is_deep = suffix == ".png" and start[_PNG_DEPTH_BYTE] == 16
        if not (is_deep or file.is_large):
            grey = decode(start if is_whole else path.read_bytes())
            if grey is None:
                raise ImageError("Its pixels are damaged or cut short.")
            sha256 = hashlib.sha256(start).hexdigest() if is_whole else hash_file(path)
            return Examined(file, sha256, overview(DecodedScene(grey)))
    from rsar_builder.images.raster import describe_raster

    del start
    file = describe_raster(path, suffix)
    with open_scene(file) as scene:
        return Examined(file, hash_file(path), overview(scene))


def _size(start: bytes, suffix: str) -> tuple[int, int] | None:
    """None if it is past Pillow's own limit, which real scenes are."""
    try:
        header = _HEADERS[suffix](io.BytesIO(start))
        turned = "exif" in header.info and header.getexif().get(ExifTags.Base.Orientation, 1) in range(2, 9)
    except Image.DecompressionBombError:
        return None
    except (SyntaxError, OSError, ValueError, IndexError) as error:
        raise ImageError(f"Its header is damaged: {error}. Get the image again.") from error
    if turned:
        raise ImageError(
            "Its EXIF tag turns it, and tools disagree on where boxes then lie. "
            "Save it as it was shown for labelling, without the tag."
        )
    return header.size
