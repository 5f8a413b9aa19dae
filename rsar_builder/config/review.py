"""`[review]`."""

from rsar_builder.config.section import Section


class Review(Section):
    pass
