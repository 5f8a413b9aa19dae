"""Making, checking, comparing and opening releases."""

from rsar_builder.release.stage import Released, release

__all__ = ["Released", "release"]
