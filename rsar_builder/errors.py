"""Errors that a user can act on. Each message names the file, the cause and the remedy."""

from pathlib import Path


class RsarError(Exception):
    """A mistake in the input or the set-up. The command line prints it without a traceback."""


class ConfigError(RsarError):
    """`rsar.toml` or an option cannot be used."""


class WorkspaceError(RsarError):
    """The workspace is missing, busy or not ready for the command."""


class SourceError(RsarError):
    """A source as a whole cannot be read."""


class FormatError(RsarError):
    """A label file is malformed, or past a limit."""


class ImageError(RsarError):
    """An image cannot be decoded, or is past a limit."""


class ModelError(RsarError):
    """A model cannot be trained, loaded or run here."""


class ReviewError(RsarError):
    """Label Studio cannot be started or reached, or refused a request."""


class ReleaseError(RsarError):
    """A release cannot be written or opened."""


def stale_image(path: Path) -> ImageError:
    return ImageError(f"{path} has changed or gone since it was ingested. Run `rsar ingest` again.")
