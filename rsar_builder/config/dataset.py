"""`[dataset]`: what is being built."""

from rsar_builder.config.section import Section


class Dataset(Section):
    name: str = "dataset"
    description: str | None = None
    classes: list[str] = []
    """The classes in their released order. When empty, those of the sources in alphabetical order."""
