"""`[detector]`."""

from rsar_builder.config.section import Section


class Detector(Section):
    pass
