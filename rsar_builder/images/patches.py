"""The pixels around an image's boxes, kept from ingest so that cutting chips need not decode it again.

Patches hold exactly what the image does, so losing them costs only time. Each commit of ingest writes one
**pack**: an index by the images' checksums, in NumPy's format, and then each image's patches.
"""

import hashlib
import math
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from functools import cached_property
from pathlib import Path

import numpy as np

from rsar_builder.files import replacing
from rsar_builder.geometry.window import Window
from rsar_builder.images.crop import pixels_read
from rsar_builder.images.info import ImageFile, PatchPlace
from rsar_builder.images.scene import DecodedScene, Pixels, Scene, open_scene

PATCH_SIDE = 1.6  # in diagonals of the horizontal box
# Of an image's pixels. Beyond this its patches would take about as much room as its JPEG.
_MOST_SHARE = 1 / 5
_MOST_PATCHES = 500  # a read looks through them all

_INDEX = np.dtype([("sha256", "S64"), ("length", "<i8")])
_BOUND = np.dtype("<i4")
_PACKS = "[0-9a-f]*.pack"


def cut_patches(grey: Pixels, horizontal: Sequence[Sequence[float]]) -> bytes:
    """Their count, their bounds and their pixels. Empty where decoding again is the better deal."""
    if len(horizontal) > _MOST_PATCHES:
        return b""
    height, width = grey.shape
    bounds = []
    for x0, y0, x1, y1 in horizontal:
        side = PATCH_SIDE * math.hypot(x1 - x0, y1 - y0)
        if 1 <= side < width + height and abs(x0) + abs(y0) < side + width + height:
            bounds.append(pixels_read(Window.square((x0 + x1) / 2, (y0 + y1) / 2, side, 1), width, height))
    patches = [grey[y0:y1, x0:x1] for x0, y0, x1, y1 in bounds]
    if not 0 < sum(patch.size for patch in patches) <= _MOST_SHARE * grey.size:
        return b""
    head = np.array([len(bounds), *(bound for each in bounds for bound in each)], _BOUND)
    return head.tobytes() + b"".join(patch.tobytes() for patch in patches)


def write_pack(folder: Path, patches: Mapping[str, bytes]) -> None:
    """`patches` holds what `cut_patches` gave, by each image's checksum."""
    index = np.array([(sha256, len(each)) for sha256, each in patches.items() if each], _INDEX)
    if len(index):
        name = f"{hashlib.sha256(index.tobytes()).hexdigest()[:16]}.pack"
        with replacing(folder / name) as draft, draft.open("wb") as pack:
            np.save(pack, index)
            pack.write(b"".join(patches.values()))


def find_patches(folder: Path) -> dict[str, PatchPlace]:
    """By each image's checksum."""
    return dict(entry for pack in sorted(folder.glob(_PACKS)) for entry in _read_index(pack))


def remove_packs(folder: Path, wanted: Container[str]) -> None:
    """Removes the packs that hold none of the `wanted` checksums."""
    for pack in list(folder.glob(_PACKS)):
        if not any(sha256 in wanted for sha256, _ in _read_index(pack)):
            pack.unlink()


def _read_index(pack: Path) -> Iterable[tuple[str, PatchPlace]]:
    """Nothing, for a pack that an interrupted copy of the workspace has cut short."""
    with pack.open("rb") as stream:
        try:
            index = np.load(stream)
        except (ValueError, EOFError):
            return []
        ends = stream.tell() + index["length"].cumsum()
    if ends[-1] != pack.stat().st_size:
        return []
    rows = zip(index.tolist(), ends.tolist(), strict=True)
    return ((sha256.decode(), PatchPlace(pack, end - length, length)) for (sha256, length), end in rows)


class _PatchedScene:
    def __init__(self, file: ImageFile, place: PatchPlace, opened: ExitStack) -> None:
        self._file, self._opened, self.size = file, opened, (file.width, file.height)
        with place.pack.open("rb", buffering=0) as pack:
            pack.seek(place.start)
            stored = pack.read(place.length)
        count = int(np.frombuffer(stored, _BOUND, 1)[0])
        start, self._patches = _BOUND.itemsize * (1 + 4 * count), []
        for x0, y0, x1, y1 in np.ndarray((count, 4), _BOUND, stored, _BOUND.itemsize).tolist():
            pixels: Pixels = np.ndarray((y1 - y0, x1 - x0), np.uint8, stored, start)
            self._patches.append((x0, y0, x1, y1, DecodedScene(pixels)))
            start += pixels.size

    def read(self, x0: int, y0: int, x1: int, y1: int, size: tuple[int, int]) -> Pixels:
        for left, top, right, bottom, patch in self._patches:
            if left <= x0 and top <= y0 and x1 <= right and y1 <= bottom:
                return patch.read(x0 - left, y0 - top, x1 - left, y1 - top, size)
        return self._whole.read(x0, y0, x1, y1, size)

    @cached_property
    def _whole(self) -> Scene:
        return self._opened.enter_context(open_scene(self._file))


@contextmanager
def open_patched(file: ImageFile) -> Iterator[Scene]:
    """As `open_scene`, but the image is decoded only for what its patches do not show."""
    with ExitStack() as opened:
        yield (
            _PatchedScene(file, file.patches, opened)
            if file.patches
            else opened.enter_context(open_scene(file))
        )
