"""`[clean]`."""

from rsar_builder.config.section import Section


class Clean(Section):
    pass
