"""One file to publish, with the same bytes each time it is made."""

import hashlib
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile, ZipInfo

from rsar_builder.errors import ReleaseError
from rsar_builder.files import replacing
from rsar_builder.formats.manifest import MANIFEST, read_manifest, seal
from rsar_builder.progress import track

_PACKED_ALREADY = (".jpg", ".png", ".tif", ".parquet")
_UNIX, _PLAIN_FILE = 3, 0o100644 << 16


def write_archive(release: Path) -> Path:
    """Zips the files that the manifest lists, and so no reader's cache. An archive is made only once."""
    path = release.with_name(f"{release.name}.zip")
    checksums = read_manifest(release).files
    if path.exists():
        if not _holds(path, release):
            raise ReleaseError(f"{path} is not an archive of {release}. Move it away, and run this again.")
        return path
    with replacing(path) as draft, ZipFile(draft, "w") as archive:
        for name in track([MANIFEST, *checksums], "Archiving"):
            content = (release / name).read_bytes()
            intact = (
                seal(content) == content
                if name == MANIFEST
                else hashlib.sha256(content).hexdigest() == checksums[name]
            )
            if not intact:
                raise ReleaseError(f"{release / name} was altered. `rsar verify {release}` lists all damage.")
            entry = ZipInfo(f"{release.name}/{name}")  # dated 1980
            entry.create_system, entry.external_attr = _UNIX, _PLAIN_FILE
            archive.writestr(entry, content, ZIP_STORED if name.endswith(_PACKED_ALREADY) else ZIP_DEFLATED)
    return path


def _holds(path: Path, release: Path) -> bool:
    try:
        with ZipFile(path) as archive:
            return archive.read(f"{release.name}/{MANIFEST}") == (release / MANIFEST).read_bytes()
    except (BadZipFile, KeyError):
        return False
