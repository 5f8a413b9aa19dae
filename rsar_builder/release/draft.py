"""A release while it is written: a hidden folder that gets its name only when it is whole."""

import hashlib
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from rsar_builder.errors import ReleaseError

if sys.platform == "linux":
    import fcntl

_FICLONE = 0x40049409  # Linux's request to share another file's blocks until either is changed


class Draft:
    """Writes files and keeps their checksums. Threads may write different files at once."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.checksums: dict[str, str] = {}
        self._made: set[str] = set()
        self._clones = sys.platform == "linux"

    def write(self, name: str, content: bytes, same_as: int | None = None) -> str:
        """Writes a file and gives its checksum. `same_as` is the descriptor of a file with that content."""
        parent = name.rpartition("/")[0]
        if parent not in self._made:
            (self.folder / parent).mkdir(parents=True, exist_ok=True)
            self._made.add(parent)
        # Making a Path would cost more than writing a label file.
        with open(f"{self.folder}/{name}", "xb", buffering=0) as file:  # noqa: PTH123
            if same_as is None or not self._clone(same_as, file.fileno()):
                rest = memoryview(content)
                while rest:
                    rest = rest[file.write(rest) :]
        self.checksums[name] = hashlib.sha256(content).hexdigest()
        return self.checksums[name]

    def _clone(self, source: int, target: int) -> bool:
        """A reflink takes no space and, unlike a hard link, lets no change reach the source."""
        if sys.platform == "linux" and self._clones:
            try:
                fcntl.ioctl(target, _FICLONE, source)
            except OSError:
                self._clones = False
            else:
                return True
        return False


@contextmanager
def drafting(releases: Path) -> Iterator[Draft]:
    """Yields an empty draft, and removes it unless the block renamed it. Needs the workspace's lock."""
    folder = releases / ".draft"
    if folder.exists():  # left by a killed run
        shutil.rmtree(folder)
    try:
        yield Draft(folder)
    except OSError as error:
        raise ReleaseError(
            f"No release was made, and earlier ones are unharmed. Writing to {releases} failed: {error}. "
            "Make room or put that right, and run this again."
        ) from error
    finally:
        shutil.rmtree(folder, ignore_errors=True)
