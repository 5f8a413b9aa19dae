"""`[clean]`: what cleaning may change."""

from rsar_builder.config.section import Section


class Clean(Section):
    keep_official_splits: bool = False
    """Keep every image and box of a source's own splits, and only report what is wrong with them."""
    overrule: list[str] = []
    """Ids of findings, such as `copy:000123`, that are not acted on."""
