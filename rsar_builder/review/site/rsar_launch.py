"""Runs Label Studio in the current folder, holding the lock that says that it is alive."""

# mypy: ignore-errors
import os
from pathlib import Path

from filelock import FileLock

if __name__ == "__main__":
    with FileLock("running.lock", timeout=5):
        Path("process.txt").write_text(f"{os.getpid()} {os.environ['LABEL_STUDIO_PORT']}")
        from label_studio.server import main

        main()
