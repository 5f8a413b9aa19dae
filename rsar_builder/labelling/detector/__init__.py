"""The detector engine: UCR-enhanced H2RBox-v2 through mmrotate, read at each given box.

Only this package speaks mmrotate's registries and dictionaries. `plugin` is what mmrotate sees of it.
"""

from rsar_builder.labelling.mmrotate_environment import import_mmrotate

import_mmrotate()

from rsar_builder.labelling.detector.reading import restore  # noqa: E402
from rsar_builder.labelling.detector.training import train  # noqa: E402

__all__ = ["restore", "train"]
