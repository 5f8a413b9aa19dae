"""Making, comparing and opening releases. `verification.verify` checks one."""

from rsar_builder.release.changes import diff
from rsar_builder.release.opened import open_release
from rsar_builder.release.stage import Released, release

__all__ = ["Released", "diff", "open_release", "release"]
