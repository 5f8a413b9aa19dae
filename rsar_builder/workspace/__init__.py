"""Storage. All SQL lives in this package: the tables in `schema/`, the queries in a module per subject."""

from rsar_builder.workspace.folder import Workspace

__all__ = ["Workspace"]
