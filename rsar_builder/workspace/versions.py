"""The versions that a workspace has released."""

import re
from pathlib import Path

from rsar_builder.config.release import VERSION_PATTERN
from rsar_builder.errors import ConfigError


def parse_version(version: str) -> tuple[int, ...]:
    if not re.fullmatch(VERSION_PATTERN, version):
        raise ConfigError(f"{version!r} is not a version. Give three numbers, such as 1.0.0, or none.")
    return tuple(map(int, version.split(".")))


def released_versions(releases: Path) -> list[str]:
    """Lowest first."""
    names = (path.name for path in releases.glob("*") if path.is_dir())
    return sorted((name for name in names if re.fullmatch(VERSION_PATTERN, name)), key=parse_version)


def find_release(given: Path, root: Path) -> Path:
    """What a user means by a folder, or by a version of the workspace in `root`."""
    if given.exists():
        return given
    versions = released_versions(root / "releases")
    if str(given) not in versions:
        raise ConfigError(
            f"{given} is neither a folder nor a version released in {root.resolve()}. "
            + (f"Its versions are {', '.join(versions)}." if versions else "Pass the workspace with -w DIR.")
        )
    return root / "releases" / given
