"""Finding images that show the same pixels: copies, and overlapping tiles of one scene.

`fingerprints` describes each image, `search` suggests pairs, and `pixels` confirms them.
"""

from rsar_builder.duplicates.fingerprints import fingerprint
from rsar_builder.duplicates.leaks import find_leaks
from rsar_builder.duplicates.matches import Match

__all__ = ["Match", "find_leaks", "fingerprint"]
