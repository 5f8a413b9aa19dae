"""Finding images that show the same pixels: copies, and overlapping tiles of one scene."""

from rsar_builder.duplicates.fingerprints import fingerprint

__all__ = ["fingerprint"]
