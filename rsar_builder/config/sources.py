"""`[sources.NAME]`: where a source lies and on what terms."""

from rsar_builder.config.section import Section


class Source(Section):
    path: str
    """The source's folder or label file, absolute or relative to the workspace."""
    images: str | None = None
    """The folder of its images, where they do not lie beside the labels."""
    licence: str | None = None
    citation: str | None = None
    class_map: dict[str, str] = {}
    """The source's class names, each with its name in the dataset."""
