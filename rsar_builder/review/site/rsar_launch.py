"""Runs Label Studio in the current folder, holding the lock that says that it is alive."""

# mypy: ignore-errors
import os
import socket
import sys
from pathlib import Path

from filelock import FileLock

if __name__ == "__main__":
    with FileLock("running.lock", timeout=5):
        port = int(os.environ["LABEL_STUDIO_PORT"])
        Path("process.txt").write_text(f"{os.getpid()} {port}")
        try:  # Label Studio would silently take another port.
            socket.create_server(("127.0.0.1", port)).close()
        except OSError as error:
            sys.exit(f"Port {port} cannot be used: {os.strerror(error.errno)}. Choose another.")
        from label_studio.server import main

        main()
