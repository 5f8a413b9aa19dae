"""A workspace's own Label Studio: installed on first use, and run on loopback."""

import json
import os
import secrets
import shutil
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import httpx
from filelock import FileLock, Timeout
from platformdirs import user_cache_path

from rsar_builder.errors import ReviewError
from rsar_builder.files import replacing
from rsar_builder.progress import log
from rsar_builder.workspace import Workspace

LABEL_STUDIO_VERSION = "1.23.2"
CREDENTIALS = Path("review", "credentials.json")
"""Within a workspace. Its folder holds all of the server's data."""
_HOST = "127.0.0.1"
_USUAL_PORT = 8080
_START_SECONDS = 600  # the first start builds the server's database, which is slow on a busy machine
_STOP_SECONDS = 30
# Label Studio reads settings from names as plain as HOST and DEBUG, so it inherits only these.
_INHERITED = {"PATH", "HOME", "LANG", "TMPDIR", "TEMP", "SYSTEMROOT", "USERPROFILE", "HTTPS_PROXY"}


@dataclass(frozen=True)
class Server:
    url: str
    credentials_file: Path
    """JSON with `username`, `password` and `token`, which only this user can read."""

    def credentials(self) -> "Credentials":
        return Credentials(**json.loads(self.credentials_file.read_text("utf-8")))


@dataclass(frozen=True)
class Credentials:
    username: str
    password: str = field(repr=False)
    token: str = field(repr=False)


def start(workspace: Workspace, port: int | None = None) -> Server:
    """Starts the workspace's server unless it runs already, and returns once it answers."""
    folder = _folder(workspace)
    folder.mkdir(exist_ok=True)
    folder.chmod(0o700)
    # One start at a time for all workspaces: a server binds its port long after it was found free.
    with FileLock(_cache() / "starting.lock"):
        server, process = running(workspace), None
        if server and port and server != _server(folder, port):
            raise ReviewError(f"Label Studio already runs at {server.url}. Run `rsar review stop` first.")
        if server is None:
            python, chosen = install(), _free_port(port)
            server = _server(folder, chosen)
            process = _launch(python, folder, chosen, server)
        for _ in _ticks(_START_SECONDS):
            if process.poll() is not None if process else not _is_alive(folder):
                break
            with suppress(httpx.TransportError):
                if httpx.get(f"{server.url}/health/", trust_env=False).is_success:
                    return server
    stop(workspace)
    raise ReviewError(f"Label Studio did not start. The cause is at the end of {folder / 'server.log'}.")


def stop(workspace: Workspace) -> bool:
    """Stops the workspace's server, which keeps its tasks and answers. Returns whether one ran."""
    folder = _folder(workspace)
    if not _is_alive(folder):
        return False
    pid, _ = _process(folder)
    os.kill(pid, signal.SIGTERM)
    if all(_is_alive(folder) for _ in _ticks(_STOP_SECONDS)):
        raise ReviewError(f"Label Studio (process {pid}) did not stop. End that process yourself.")
    return True


def running(workspace: Workspace) -> Server | None:
    folder = _folder(workspace)
    return _server(folder, _process(folder)[1]) if _is_alive(folder) else None


def install() -> Path:
    """The Python of an environment with Label Studio, which all of a user's workspaces share."""
    cache = _cache()
    home = cache / f"label-studio-{LABEL_STUDIO_VERSION}"
    python, finished = home / ("Scripts" if os.name == "nt" else "bin") / "python", home / "installed"
    with FileLock(cache / "install.lock"):
        if not (finished.exists() and shutil.which(str(python))):
            log(f"Installing Label Studio {LABEL_STUDIO_VERSION} into {home}: 1 GB and a few minutes, once.")
            packages = [f"label-studio=={LABEL_STUDIO_VERSION}", "filelock"]
            _run_installer(sys.executable, "-m", "venv", "--clear", str(home))
            _run_installer(str(python), "-m", "pip", "install", "--quiet", *packages)
            finished.touch()
    return python


def _run_installer(*command: str) -> None:
    result = subprocess.run(command, capture_output=True, text=True, errors="replace")
    if result.returncode:
        cause = (result.stderr or result.stdout).strip()[-1000:]
        raise ReviewError(f"Label Studio could not be installed:\n{cause}\nCorrect that and run this again.")


def _launch(python: Path, folder: Path, port: int, server: Server) -> "subprocess.Popen[bytes]":
    if not server.credentials_file.exists():
        (folder / ".gitignore").write_text("*\n")
        fresh = Credentials("annotator@rsar.localhost", secrets.token_urlsafe(16), secrets.token_hex(20))
        with replacing(server.credentials_file) as draft:
            draft.touch(0o600)
            draft.write_text(json.dumps(vars(fresh), indent=2), "utf-8")
    (folder / "process.txt").unlink(missing_ok=True)
    credentials = server.credentials()
    environment = {name: value for name, value in os.environ.items() if name.upper() in _INHERITED} | {
        "PYTHONPATH": str(Path(__file__).with_name("site")),
        "DJANGO_SETTINGS_MODULE": "rsar_settings",
        "LABEL_STUDIO_BASE_DATA_DIR": str(folder),
        "LABEL_STUDIO_PORT": str(port),
        "LABEL_STUDIO_ALLOWED_HOSTS": f"{_HOST},localhost",
        "LABEL_STUDIO_USERNAME": credentials.username,
        "LABEL_STUDIO_PASSWORD": credentials.password,
        "LABEL_STUDIO_USER_TOKEN": credentials.token,
        "LABEL_STUDIO_ENABLE_LEGACY_API_TOKEN": "true",
    }
    log("Starting Label Studio. The first start in a workspace takes about half a minute.")
    with (folder / "server.log").open("wb") as output:
        return subprocess.Popen(
            [python, "-m", "rsar_launch", "start", "--no-browser", "--internal-host", _HOST],
            cwd=folder,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )


def _free_port(wanted: int | None) -> int:
    """Label Studio would silently take another port in place of a busy one."""
    for port in [_USUAL_PORT, 0] if wanted is None else [wanted]:
        with suppress(OSError), socket.create_server((_HOST, port)) as probe:
            return int(probe.getsockname()[1])
    raise ReviewError(f"Port {wanted} is in use. Pass another with --port, or leave it out.")


def _cache() -> Path:
    return user_cache_path("rsar-builder", ensure_exists=True)


def _folder(workspace: Workspace) -> Path:
    return workspace.root / CREDENTIALS.parent


def _server(folder: Path, port: int) -> Server:
    return Server(f"http://{_HOST}:{port}", folder / CREDENTIALS.name)


def _process(folder: Path) -> tuple[int, int]:
    """The running server's process id and port."""
    pid, port = (folder / "process.txt").read_text().split()
    return int(pid), int(port)


def _is_alive(folder: Path) -> bool:
    """Asks the server's lock, since after a crash its process id may be another program's."""
    try:
        if folder.is_dir():
            with FileLock(folder / "running.lock", timeout=0.1):
                pass
    except Timeout:
        return True
    return False


def _ticks(seconds: float) -> Iterator[None]:
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        yield
        time.sleep(0.2)
