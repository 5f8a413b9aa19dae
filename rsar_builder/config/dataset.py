"""`[dataset]`: what is being built."""

from pydantic import Field, field_validator

from rsar_builder.config.section import Section


class Dataset(Section):
    name: str = Field("dataset", min_length=1)
    description: str | None = None
    classes: list[str] = []
    """The classes in their released order. When empty, those of the sources in alphabetical order."""
    licence: str | None = None
    """The terms of your own work, the rotated labels. Each source's images keep the source's licence."""
    citation: str | None = None
    """How others should cite the dataset."""
    url: str | None = None
    """Where it is published."""

    @field_validator("classes")
    @classmethod
    def _distinct(cls, classes: list[str]) -> list[str]:
        if len(set(classes)) < len(classes):
            raise ValueError("a class is listed twice")
        return classes
