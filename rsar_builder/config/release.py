"""`[release]`."""

from rsar_builder.config.section import Section


class Release(Section):
    pass
