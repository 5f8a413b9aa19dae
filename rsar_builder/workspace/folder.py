"""The workspace: `rsar.toml`, the database, and folders for models, cache and releases."""

import sqlite3
import uuid
from collections.abc import Iterator
from contextlib import closing, contextmanager
from importlib.resources import files
from os import PathLike
from pathlib import Path
from typing import Self

from filelock import FileLock, Timeout

from rsar_builder.config import Config, read_config
from rsar_builder.errors import WorkspaceError
from rsar_builder.files import replacing

SCHEMA_VERSION = 1
CONFIG_NAME = "rsar.toml"
DATABASE_NAME = "workspace.sqlite"


class Workspace:
    """An open workspace. Use it from one thread."""

    def __init__(self, root: str | PathLike[str]) -> None:
        """Opens the workspace in `root`, a folder that holds an `rsar.toml`."""
        self.root = Path(root).resolve()
        self.config_path = self.root / CONFIG_NAME
        self.models = self.root / "models"
        self.cache = self.root / "cache"
        self.patches = self.cache / "patches"
        self.releases = self.root / "releases"
        if not self.config_path.is_file():
            raise WorkspaceError(
                f"{self.root} is not a workspace: it has no {CONFIG_NAME}. "
                "Pass one with -w DIR, or start one with `rsar run SOURCE` or `rsar demo`."
            )
        self.config: Config = read_config(self.config_path)
        self._lock = FileLock(self.root / ".lock", timeout=0)
        self.database = self._connect(self.root / DATABASE_NAME)

    @classmethod
    def create(cls, root: str | PathLike[str]) -> Self:
        """Opens the workspace in `root`, and starts one if there is none."""
        config_path = Path(root) / CONFIG_NAME
        config_path.parent.mkdir(parents=True, exist_ok=True)
        if not config_path.exists():
            config_path.touch()
        return cls(root)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.database.close()

    def reload_config(self) -> None:
        self.config = read_config(self.config_path)

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Keeps other writers out for the whole of a stage. Nests, and ends with a killed process."""
        try:
            self._lock.acquire()
        except Timeout:
            raise WorkspaceError(
                f"Another rsar command is writing to {self.root}. Wait for it to end, then run this again."
            ) from None
        try:
            yield
        finally:
            self._lock.release()

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        """Commits all of the block or none of it. An inner block joins the outer one."""
        if self.database.in_transaction:
            yield self.database
            return
        with self.writing(), self.database:
            self.database.execute("BEGIN IMMEDIATE")
            yield self.database

    def stamp(self, name: str) -> str | None:
        """What `set_stamp` last recorded. The stamp `id` tells this workspace from every other."""
        row = self.database.execute("SELECT value FROM stamps WHERE name = ?", (name,)).fetchone()
        return str(row[0]) if row else None

    def set_stamp(self, name: str, value: str) -> None:
        with self.transaction() as database:
            database.execute("INSERT OR REPLACE INTO stamps VALUES (?, ?)", (name, value))

    def _connect(self, path: Path) -> sqlite3.Connection:
        if not path.exists():
            # Not the writers' lock: the processes of one torchrun all open a new workspace at once.
            self.cache.mkdir(exist_ok=True)
            with FileLock(self.cache / "creating.lock"):
                if not path.exists():
                    _create_database(path)
        try:
            database = sqlite3.connect(path, isolation_level=None, timeout=30)
            (version,) = database.execute("PRAGMA user_version").fetchone()
        except sqlite3.DatabaseError as error:
            raise WorkspaceError(f"{path} cannot be opened: {error}. Restore it from a backup.") from error
        if version != SCHEMA_VERSION:
            database.close()
            if not version:
                raise WorkspaceError(f"{path} is empty, or another program's. Restore it from a backup.")
            raise WorkspaceError(
                f"{path} has format {version}, and this RSAR Builder reads format {SCHEMA_VERSION}. "
                "Upgrade RSAR Builder."
            )
        database.execute("PRAGMA foreign_keys = ON")
        return database


def _create_database(path: Path) -> None:
    scripts = sorted((files(__package__) / "schema").iterdir(), key=lambda script: script.name)
    with replacing(path) as draft, closing(sqlite3.connect(":memory:", isolation_level=None)) as database:
        for script in scripts:
            database.executescript(script.read_text("utf-8"))
        database.execute("INSERT INTO stamps VALUES ('id', ?)", (uuid.uuid4().hex,))
        database.execute(f"PRAGMA user_version = {SCHEMA_VERSION}")
        draft.write_bytes(database.serialize())
    # With a write-ahead log, `rsar status` can read while a stage writes.
    with closing(sqlite3.connect(path)) as database:
        database.execute("PRAGMA journal_mode = WAL")
